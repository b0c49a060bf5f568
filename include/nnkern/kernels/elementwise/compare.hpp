// The kernels of `compare`.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/driver.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Stores masks as 0 or 1, or the other way round.
struct TruthWriter {
  static constexpr Index size = 1;

  NNKERN_INLINE void operator()(Byte* to, const Block& masks) const {
    // A mask is -1 or 0, so adding one gives its opposite.
    const U8 opposite = narrow_to_u8(to_bits(masks[0]), to_bits(masks[1]), to_bits(masks[2]),
                                     to_bits(masks[3]), splat<I16>(1));
    store(to, opposite ^ flip);
  }

  U8 flip;
};

/// `k[0]` and `k[1]` are the scales as integers in the same unit, if `Rescales`. `n` holds their low 32 bits,
/// then whether less and equal count, and whether the answer stands or is negated.
template <Storage S, bool Rescales>
NNKERN_KERNEL void compare_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<S> read_a(arguments.a);
  const Reader<S> read_b(arguments.b);
  const auto k = arguments.k;
  const auto n = arguments.n;
  map_blocks<2>(run, TruthWriter{splat<U8>(n[4])}, [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    F32 a = read_a(from[0], i);
    F32 b = read_b(from[1], i);
    if constexpr (Rescales) {
      // Products that round to one float differ by little, so their low bits tell them apart.
      const auto low_bits = [](F32 steps, std::int32_t scale) NNKERN_LAMBDA {
        return cast<I32>(cast<U32>(round_to_int(steps)) * static_cast<std::uint32_t>(scale));
      };
      const F32 residue = to_float(wrapping_sub(low_bits(b, n[1]), low_bits(a, n[0])));
      a = no_contract(a * F32(k[0])) - no_contract(b * F32(k[1]));
      b = from_bits(to_bits(residue) & equal(a, F32(0)));
    }
    return from_bits((less(a, b) & -n[2]) | (equal(a, b) & -n[3]));
  });
}

inline Result<> run_compare(const AnyConstView& a, const AnyConstView& b, const AnyView& y,
                            const CompareParams& params, const std::array<MapKernel, 2>& kernels,
                            const ContextRef& context) {
  using enum Predicate;
  NNKERN_TRY(check_compare(a, b, y, params));
  const Predicate p = params.predicate;
  const bool swap = p == Greater || p == GreaterEqual;
  MapArguments arguments{{}, StorageParams(swap ? b : a), StorageParams(swap ? a : b)};
  const std::array scales{arguments.a.scale, arguments.b.scale};
  const double unit = std::ldexp(1.0, std::ilogb(std::min(scales[0], scales[1])) - 23);
  for (std::size_t i = 0; i < 2; ++i) {
    const double whole =
        std::min(scales[i] / unit, 0x1p48);  // one step of this outweighs any value of the other
    arguments.k[i] = static_cast<float>(whole);
    arguments.n[i] = static_cast<std::int32_t>(static_cast<std::int64_t>(whole));
  }
  arguments.n[2] = p != Equal && p != NotEqual ? 1 : 0;
  arguments.n[3] = p != Less && p != Greater ? 1 : 0;
  arguments.n[4] = p != NotEqual ? 1 : 0;
  map(y, {swap ? &b : &a, swap ? &a : &b}, kernels[scales[0] == scales[1] ? 0 : 1], arguments, context);
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA
