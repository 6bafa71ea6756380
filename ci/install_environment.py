"""Installs a conda environment file on a machine that has only Python.

Usage: install_environment.py ENVIRONMENT_FILE PREFIX CACHE_FOLDER

It fetches py-rattler, a conda solver and installer, into the cache folder and hands over to it.
"""

import asyncio
import importlib
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = ["py-rattler==0.30.*", "PyYAML>=6"]


def find_pip(scratch: Path) -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if subprocess.run([sys.executable, "-m", "venv", scratch], check=False).returncode != 0:
        sys.exit("difftest: this Python has neither pip nor venv; install one, or micromamba")
    return [str(scratch / "bin" / "python"), "-m", "pip"]


def fetch_installer(cache: Path) -> None:
    """Makes the requirements importable, without touching the user's own packages."""
    packages = cache / f"installer-{sys.implementation.cache_tag}"
    if not packages.exists():
        draft = cache / "installer-draft"  # Renamed when whole, in case we are interrupted.
        shutil.rmtree(draft, ignore_errors=True)
        print("difftest: fetching the installer", flush=True)
        pip = find_pip(draft / "venv")
        install = ["install", "--quiet", "--target", str(draft / "packages"), *REQUIREMENTS]
        if subprocess.run([*pip, *install], check=False).returncode != 0:
            sys.exit("difftest: pip could not fetch py-rattler")
        (draft / "packages").rename(packages)
        shutil.rmtree(draft)
    sys.path.insert(0, str(packages))


async def install(environment_file: Path, prefix: Path) -> None:
    rattler = importlib.import_module("rattler")
    environment = importlib.import_module("yaml").safe_load(environment_file.read_text())
    print("difftest: choosing packages", flush=True)
    packages = await rattler.solve(
        environment["channels"],
        # As plain strings they would be parsed more strictly than conda does.
        [rattler.MatchSpec(spec, strict=False) for spec in environment["dependencies"]],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    print(f"difftest: installing {len(packages)} packages", flush=True)
    await rattler.install(packages, target_prefix=prefix, show_progress=sys.stderr.isatty())


def main() -> None:
    environment_file, prefix, cache = map(Path, sys.argv[1:])
    fetch_installer(cache)
    asyncio.run(install(environment_file, prefix))


if __name__ == "__main__":
    main()
