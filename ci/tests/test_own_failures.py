"""What goes wrong on difftest's side is exit 2, and no crash of the subject."""

import pytest
from test_exec import MODEL, engine, first

# Its request is tiny, and its reply is not.
OUTER = """func.func @main(%x: !torch.vtensor<[512,1],f32>, %y: !torch.vtensor<[1,512],f32>) -> !torch.vtensor {
  %m = torch.aten.mm %x, %y : !torch.vtensor<[512,1],f32>, !torch.vtensor<[1,512],f32> -> !torch.vtensor
  return %m : !torch.vtensor
}
"""  # noqa: E501
DIES_OF_IT = ("except Exception as error:", "except KeyError as error:")


def in_small_folder(project, command, status, before="true"):
    script = f"mkdir -p small; mount -t tmpfs -o size=256k none small; {before}\n"
    return project.with_mounts(f"{script}TMPDIR=$PWD/small ./difftest {command}", status)


def blames_nobody(project):
    return project.query("SELECT count(*) FROM findings") == [(0,)]


@pytest.mark.parametrize("command", ["run model.mlir", "fuzz --cases 20", "gate"])
def test_no_room_for_the_request(project, command):
    project.configure('[[model]]\npath = "../model.mlir"\n[fuzz]\ncases = 20')
    fill = "head -c 1M /dev/zero >small/filler || true"
    printed = in_small_folder(project, f"{command} {engine(project)}", 2, fill)
    assert "cannot write: No space left on device" in printed
    assert "TMPDIR names another" in printed
    assert blames_nobody(project)


@pytest.mark.parametrize("edits", [[], [DIES_OF_IT]])
def test_no_room_for_the_reply(project, edits):
    project.write("outer.mlir", OUTER)
    printed = in_small_folder(project, f"run outer.mlir {engine(project, *edits)}", 2)
    assert "cannot take the subject's reply: No space left on device" in printed
    assert blames_nobody(project)


def test_a_crash_in_a_small_folder_is_still_a_crash(project):
    in_small_folder(project, f"run model.mlir {engine(project, first('1 / 0'))}", 1)


def test_a_cap_on_the_size_of_files(project):
    subject = engine(project)
    project.write("model.mlir", MODEL.replace("4,4", "1024,1024"))
    printed = project.shell(f"ulimit -f 1000; ./difftest run model.mlir {subject}", 2)
    assert "File too large" in printed
    assert blames_nobody(project)


@pytest.mark.parametrize("command", ["run model.mlir", "fuzz --cases 20"])
def test_a_temporary_folder_that_is_gone(project, command):
    subject = engine(project)
    printed = project.shell(f"TMPDIR=$PWD/gone ./difftest {command} {subject}", 2)
    assert "cannot start the subject" in printed
    cleaner = first('import os; os.rename("temporary", "moved")')
    printed = project.shell(
        f"mkdir temporary; TMPDIR=$PWD/temporary ./difftest {command} {engine(project, cleaner)}", 2
    )
    assert "No such file or directory" in printed
    assert blames_nobody(project)


def test_threads_that_cannot_be_started(project):
    # Each would get a stack as large as all that the process may map.
    limits = "ulimit -s 16000000; ulimit -v 16000000; OMP_STACKSIZE=1M OPENBLAS_NUM_THREADS=1"
    printed = project.shell(f"{limits} ./difftest run small.mlir --threads 2", 2)
    assert "the machine is out of threads" in printed
    assert blames_nobody(project)


def test_nothing_is_left_in_shared_memory(project):
    project.with_mounts(
        """mount -t tmpfs none /dev/shm
        ./difftest run small.mlir --save a.safetensors
        ./difftest compare a.safetensors a.safetensors
        ./difftest fuzz --cases 20
        ls -A /dev/shm >left"""
    )
    assert project.read("left") == ""
