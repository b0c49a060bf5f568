// The copies of the movement operators. Their rows may be short, so one kernel is chosen for the whole
// copy and runs three loops by itself. Operators that only stage their data need no more than copy.hpp.
#pragma once

#include "nnkern/kernels/copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The three innermost loops of a copy. Operand 0 is the target.
struct MoveBox {
  Nest<2>::Axis columns;
  Nest<2>::Axis rows;
  Nest<2>::Axis layers;
  Index size;          ///< of an element
  Index plane_stride;  ///< where each column is a pixel of several values
};

using BoxKernel = void (*)(Byte* to, const Byte* from, const MoveBox&);

template <class F>
NNKERN_INLINE void for_each_row(Byte* to, const Byte* from, const MoveBox& box, const F& f) {
  const auto rows = box.rows;
  const auto layers = box.layers;
  for (Index layer = 0; layer < layers.extent; ++layer) {
    Index target = layer * layers.stride[0];
    Index source = layer * layers.stride[1];
    for (Index left = rows.extent; left > 0; --left, target += rows.stride[0], source += rows.stride[1]) {
      f(to + target, from + source);
    }
  }
}

/// Covers `bytes` of each row with `f(to, from, offset)`. Rows of up to two units need no loop.
template <Index Unit, bool Long, class F>
NNKERN_INLINE void cover_rows(Byte* to, const Byte* from, const MoveBox& box, Index bytes, const F& f) {
  const Index last = bytes - Unit;
  for_each_row(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
    if constexpr (Long) {
      for (Index at = 0; at < last; at += Unit) f(target, source, at);
    } else if (last > 0) {
      f(target, source, 0);
    }
    f(target, source, last);
  });
}

/// The columns are contiguous in the target, and in the source unless it `Repeats` one value.
template <bool Repeats>
NNKERN_KERNEL void move_runs(Byte* to, const Byte* from, const MoveBox& box) {
  const Index bytes = box.columns.extent * box.size;
  Byte pattern[vector_bytes];
  for (Index at = 0; Repeats && at < vector_bytes; at += box.size) copy_bytes(pattern + at, from, box.size);
  with_unit(bytes, [&](auto unit) NNKERN_LAMBDA {
    constexpr Index n = decltype(unit)::value;
    using V = Vector<std::uint8_t, n>;
    const V value = Repeats ? load<V>(pattern) : V{};
    const auto step = [&](Byte* target, const Byte* source, Index at)
                          NNKERN_LAMBDA { store(target + at, Repeats ? value : load<V>(source + at)); };
    if (n < vector_bytes || bytes <= 2 * n) return cover_rows<n, false>(to, from, box, bytes, step);
    cover_rows<2 * n, true>(to, from, box, bytes,
                            [&](Byte* target, const Byte* source, Index at) NNKERN_LAMBDA {
                              step(target, source, at);
                              step(target, source, at + n);
                            });
  });
}

enum class Weaving : std::uint8_t {
  ToPixels,
  ToPlanes,
  Sample  ///< takes every Kth value, and reads those between them
};

/// The rows of the planes have at least 8 bytes, or more than that in a sample.
template <Index Size, int K, Weaving W>
NNKERN_KERNEL void move_woven(Byte* to, const Byte* from, const MoveBox& box) {
  constexpr bool to_planes = W != Weaving::ToPixels;
  constexpr bool samples = W == Weaving::Sample;
  const Index bytes = box.columns.extent * Size;
  const Index plane_stride = samples ? 0 : box.plane_stride;
  const auto run = [&]<Index Unit>() NNKERN_LAMBDA {
    const Index last = bytes - Unit;
    for_each_row(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
      const auto step = [&](Index at) NNKERN_LAMBDA {
        weave<Size, K, to_planes, Unit, samples ? 0 : -1>(target + at * (to_planes ? 1 : K),
                                                          source + at * (to_planes ? K : 1), plane_stride);
      };
      if constexpr (samples) {
        for (Index at = 0; at < last; at += Unit) step(at);
        // Nothing may be read after the last value, so here the values are the ends of their pixels.
        weave<Size, K, true, Unit, K - 1>(target + last, source + last * K - (K - 1) * Size, 0);
      } else if constexpr (K == 2) {
        for (Index at = 0; at < last; at += Unit) step(at);
        step(last);
      } else {
        cover(bytes, Unit, step);  // one copy of the longer code
      }
    });
  };
  const Index most = samples ? bytes - 1 : bytes;
  if (most >= weave_bytes<K>) return run.template operator()<weave_bytes<K>>();
  if constexpr (weave_bytes < K >> 16) {
    if (most >= 16) return run.template operator()<16>();
  }
  run.template operator()<8>();
}

/// Null if there is none.
template <Weaving W>
BoxKernel woven_kernel(Index size, Index planes) {
  const auto of_size = [&]<Index Size>() -> BoxKernel {
    if constexpr (W != Weaving::Sample) {
      if (planes == 3) return move_woven<Size, 3, W>;
    }
    return planes == 2 ? move_woven<Size, 2, W> : planes == 4 ? move_woven<Size, 4, W> : nullptr;
  };
  if (size == 1) return of_size.template operator()<1>();
  if (size == 2) return of_size.template operator()<2>();
  return size == 4 ? of_size.template operator()<4>() : nullptr;
}

/// Runs `kernel` over `nest`, whose innermost loops become the rows and layers of `box`.
[[gnu::noinline]] inline void run_boxes(BoxKernel kernel, Byte* to, const Byte* from, MoveBox box,
                                        Nest<2> nest, Index bytes, const ContextRef& context) {
  nest.join();
  box.rows = nest.take(0);
  box.layers = nest.take(0);
  const int workers = workers_for(context.threads(), bytes / 12);
  // Threads share the outer loops and the longest of the box, which stays long enough for its kernel.
  auto MoveBox::*cut =
      box.layers.extent >= std::min<Index>(box.rows.extent, 32) ? &MoveBox::layers : &MoveBox::rows;
  if ((box.*cut).extent < 32 && box.columns.extent >= 4096) cut = &MoveBox::columns;
  const Nest<2>::Axis whole = box.*cut;
  const Index most = cut == &MoveBox::columns ? whole.extent / 256 : whole.extent;
  const Index parts = workers > 1 ? std::min(most, ceil_div(Index{8} * workers, nest.count())) : 1;
  run_ranges(context, workers, nest.count() * parts, [&](Index begin, Index end, int /*worker*/) {
    MoveBox own = box;
    for (Index index = begin; index < end; ++index) {
      Index first = 0;
      if (parts > 1) {
        first = index % parts * whole.extent / parts;
        (own.*cut).extent = (index % parts + 1) * whole.extent / parts - first;
      }
      const auto at = nest.offsets(parts > 1 ? index / parts : index);
      kernel(to + at[0] + first * whole.stride[0], from + at[1] + first * whole.stride[1], own);
    }
  });
}

/// Weaves, if operand `packed` has pixels of a few values and the other has them in planes.
inline bool try_weaving(Byte* to, const Byte* from, Nest<2> nest, Index size, std::size_t packed,
                        const ContextRef& context) {
  const Index bytes = nest.count() * size;
  const auto values = nest.take(nest.find(packed, size));
  const auto pixels = nest.take(nest.find(1 - packed, size));
  if (pixels.stride[packed] != values.extent * size || pixels.extent * size < 8) return false;
  const BoxKernel kernel = packed == 1 ? woven_kernel<Weaving::ToPlanes>(size, values.extent)
                                       : woven_kernel<Weaving::ToPixels>(size, values.extent);
  if (kernel == nullptr) return false;
  run_boxes(kernel, to, from, {pixels, {}, {}, size, values.stride[1 - packed]}, nest, bytes, context);
  return true;
}

/// As `copy_nest`.
[[gnu::noinline]] inline void move_nest(Byte* to, const Byte* from, Nest<2> nest, Index size,
                                        const ContextRef& context) {
  nest.simplify();
  const Index bytes = nest.count() * size;
  bool fills = true;
  for (int at = 0; at < nest.rank(); ++at) fills = fills && nest.axis(at).stride[1] == 0;
  const auto inner = nest.axis(0);
  const bool is_run = inner.stride[0] == size && (fills || inner.stride[1] == size);
  const Index run = is_run ? inner.extent * size : size;
  if (run >= 8192) return copy_nest(to, from, nest, size, &context);
  Nest<2> rest = nest;
  if (is_run) rest.take(0);
  // A short run is one wider element, which lets the axes around it be woven or transposed.
  if (!fills && (run == 1 || run == 2 || run == 4 || run == 8)) {
    if (try_weaving(to, from, rest, run, 0, context) || try_weaving(to, from, rest, run, 1, context)) return;
    if (rest.axis(0).stride[0] == run) return copy_nest(to, from, nest, size, &context);
  }
  run_boxes(fills ? move_runs<true> : move_runs<false>, to, from,
            {{run / size, {size, fills ? 0 : size}}, {}, {}, size, 0}, rest, bytes, context);
}

/// As `copy_view`.
[[gnu::noinline]] inline void move_view(const AnyConstView& from, const AnyView& to,
                                        const ContextRef& context) {
  if (to.shape().elements() == 0) return;
  move_nest(static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()), nest_of(from, to),
            element_size(to.type()), context);
}

/// As `move_view`, where the gaps between neighbours along `axis` of `from` may be read.
inline void move_stepped(const AnyConstView& from, const AnyView& to, int axis, const ContextRef& context) {
  const Index size = element_size(to.type());
  const Index columns = to.shape()[axis];
  const BoxKernel kernel = woven_kernel<Weaving::Sample>(size, from.strides()[axis]);
  if (kernel == nullptr || to.strides()[axis] != 1 || columns * size <= 8 || to.shape().elements() == 0)
    return move_view(from, to, context);
  Nest<2> rows = nest_of(from.slice(axis, 0, 1), to.slice(axis, 0, 1));
  rows.simplify();
  run_boxes(kernel, static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()),
            {{columns, {size, byte_stride(from, axis)}}, {}, {}, size, 0}, rows, to.shape().elements() * size,
            context);
}

/// As `fill_view`.
inline void move_value(double real, const AnyView& to, const ContextRef& context) {
  fill_view(to, real, context, move_view);
}

}  // namespace nnkern::detail::inline NNKERN_ISA
