// Parts of the kernels that tests call directly. The compiled library does not show them, so this one file is
// header-only.
#undef NNKERN_COMPILED

#include "nnkern/kernels/gemm/packing.hpp"
#include "subjects.hpp"

namespace nnkern::test::subject {

Index sum_of_bytes(std::span<const std::byte> bytes) {
  return detail::sum_of_bytes(bytes.data(), std::ssize(bytes), 0);
}

}  // namespace nnkern::test::subject
