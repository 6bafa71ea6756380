# The cross-compiler of ci/arm/test. `ci/setup arm` installs it in .cache/arm-env/.
name: difftest-arm
channels: [conda-forge]
dependencies:
  - gxx_impl_linux-aarch64=15
  - sysroot_linux-aarch64>=2.34   # Debian's libraries were built for a newer glibc than the default
  - qemu-execve-aarch64
