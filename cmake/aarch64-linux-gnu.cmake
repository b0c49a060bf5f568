# Static programs for any 64-bit Arm Linux board. Needs Debian's g++-aarch64-linux-gnu, and qemu-user for
# CTest, which emulates the core named in the environment variable QEMU_CPU.
#   cmake -B build-aarch64 --toolchain cmake/aarch64-linux-gnu.cmake && cmake --build build-aarch64
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
