# Static programs for 32-bit Arm Linux with NEON and VFPv4 (Cortex-A7 and later). Needs Debian's
# g++-arm-linux-gnueabihf, and qemu-user for CTest.
#   cmake -B build-armv7 --toolchain cmake/arm-linux-gnueabihf.cmake && cmake --build build-armv7
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
set(CMAKE_CXX_FLAGS_INIT "-march=armv7-a -mfpu=neon-vfpv4")
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm)
