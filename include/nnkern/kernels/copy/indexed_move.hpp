// The loops that all gathers and scatters share. They move slices between a *table*, in which indices say
// where each slice is, and a *list*, in which the slices follow one another. A gather's list is y, and a
// scatter's its updates.
//
// Every such operator is a loop nest over the list, the table and the indices. The innermost loop that moves
// through the indices is that of the *picks*. Their offsets are found a batch at a time, and then serve two
// loops that leave the indices alone: the *columns* of a slice inside the picks, and the *rows* around them.
#pragma once

#include "nnkern/kernels/copy/index_reader.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

using IndexedNest = LoopNest<3>;

/// The operands of an `IndexedNest`.
inline constexpr std::size_t in_list = 0;
inline constexpr std::size_t in_table = 1;
inline constexpr std::size_t in_indices = 2;

/// The three innermost loops, for one batch of picks.
struct PickedBox {
  IndexedNest::Axis columns = {};
  IndexedNest::Axis picks = {};
  IndexedNest::Axis rows = {};
  Index size = 0;                         ///< bytes in an element
  const std::int32_t* offsets = nullptr;  ///< of each pick in the table

  bool has_contiguous_slices() const {
    return columns.extent == 1 || (columns.stride[in_list] == size && columns.stride[in_table] == size);
  }
};

/// Calls `f(to, from)` with the start of each slice. A scatter writes to the table, and a gather to the list.
template <bool Scatters, class F>
NNKERN_INLINE void for_each_slice(Byte* to, const Byte* from, const PickedBox& box, const F& f) {
  const auto rows = box.rows;
  const Index step = box.picks.stride[in_list];
  const Index count = box.picks.extent;
  const std::int32_t* const offsets = box.offsets;
  for (Index row = 0; row < rows.extent; ++row) {
    Byte* const target = to + row * rows.stride[Scatters ? in_table : in_list];
    const Byte* const source = from + row * rows.stride[Scatters ? in_list : in_table];
    for (Index i = 0; i < count; ++i)
      f(target + (Scatters ? offsets[i] : i * step), source + (Scatters ? i * step : offsets[i]));
  }
}

/// For slices that are each one lane of type T, and that follow one another in the list. Does nothing and
/// returns false if they do not fill a vector.
template <class T>
NNKERN_INLINE bool gather_vectors(Byte* list, const Byte* table, const PickedBox& box) {
  constexpr Index size = sizeof(T);
  constexpr Index width = Index{sizeof(gather_at(table, box.offsets, T{}))} / size;
  const auto rows = box.rows;
  const Index count = box.picks.extent;
  const std::int32_t* const offsets = box.offsets;
  if (count < width || box.picks.stride[in_list] != size) return false;
  for (Index row = 0; row < rows.extent; ++row) {
    Byte* const target = list + row * rows.stride[in_list];
    const Byte* const source = table + row * rows.stride[in_table];
    // Unlike `cover`, this gives g++ no reason to keep all the offsets of the last vector on the stack.
    for (Index next = 0; next < count; next += width) {
      const Index i = std::min(next, count - width);
      store(target + i * size, gather_at(source, offsets + i, T{}));
    }
  }
  return true;
}

/// For slices without gaps.
template <bool Scatters>
NNKERN_KERNEL void move_contiguous_slices(Byte* to, const Byte* from, const PickedBox& box) {
  const Index bytes = box.columns.extent * box.size;
  if (bytes >= 1024) {
    return for_each_slice<Scatters>(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
      std::memcpy(target, source, to_size(bytes));
    });
  }
  with_unit(bytes, [&](auto unit) NNKERN_LAMBDA {
    using V = ByteVector<decltype(unit)::value>;
    if (bytes == unit) {
      if constexpr (!Scatters && sizeof(V) <= 8) {
        if (gather_vectors<Unsigned<decltype(unit)::value>>(to, from, box)) return;
      }
      return for_each_slice<Scatters>(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
        store(target, load<V>(source));
      });
    }
    if (unit < move_bytes || bytes <= 2 * unit) {  // two moves need no loop
      return for_each_slice<Scatters>(to, from, box,
                                      [last = bytes - unit](Byte* target, const Byte* source) NNKERN_LAMBDA {
                                        store(target, load<V>(source));
                                        store(target + last, load<V>(source + last));
                                      });
    }
    for_each_slice<Scatters>(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
      cover(bytes, unit, [&](Index at) NNKERN_LAMBDA { store(target + at, load<V>(source + at)); });
    });
  });
}

template <bool Scatters>
void move_slices(Byte* to, const Byte* from, const PickedBox& box) {
  if (box.has_contiguous_slices()) return move_contiguous_slices<Scatters>(to, from, box);
  const auto columns = box.columns;
  for_each_slice<Scatters>(to, from, box, [&](Byte* target, const Byte* source) {
    copy_grid({target, 0, columns.stride[Scatters ? in_table : in_list]},
              {source, 0, columns.stride[Scatters ? in_list : in_table]}, 1, columns.extent, box.size);
  });
}

/// Takes the columns from a simplified nest. There are none if its innermost loop moves through the indices,
/// or has gaps and is too short to pay for a call.
inline IndexedNest::Axis take_columns(IndexedNest& nest, Index size) {
  const IndexedNest::Axis inner = nest.axis(0);
  const bool contiguous = inner.stride[in_list] == size && inner.stride[in_table] == size;
  if (inner.stride[in_indices] == 0 && (contiguous || inner.extent >= 16)) return nest.take(0);
  return {1, {}};
}

struct IndexedLoops {
  /// The offsets of so many picks lie on the stack.
  static constexpr Index batch = 256;

  IndexedLoops(const IndexReader& indices, const PickedBox& inner, const IndexedNest& around)
      : reader(indices), box(inner), outer(around) {
    const Index walked = (std::min(batch, box.picks.extent) - 1) * std::abs(box.picks.stride[in_table]);
    offsets_fit = reader.reach() + walked <= INT32_MAX;
  }

  /// Calls `f(offset in the list, offset in the table, box)` for each batch of `part`, which is `box` or a
  /// part of it that starts at the offsets `at`.
  template <class F>
  void for_each_batch(const Byte* indices, const IndexedNest::Offsets& at, PickedBox part, const F& f) const {
    std::int32_t offsets[batch];
    part.offsets = offsets;
    const IndexedNest::Axis picks = part.picks;
    const Index most = offsets_fit ? batch : 1;
    for (Index first = 0; first < picks.extent; first += most) {
      part.picks.extent = std::min(most, picks.extent - first);
      const Byte* const tuples = indices + at[in_indices] + first * picks.stride[in_indices];
      Index table = at[in_table] + first * picks.stride[in_table];
      if (offsets_fit) {
        reader.find_offsets(offsets, part.picks.extent, tuples, picks.stride[in_indices],
                            picks.stride[in_table]);
      } else {
        offsets[0] = 0;
        table += reader.offset_of(tuples);
      }
      f(at[in_list] + first * picks.stride[in_list], table, part);
    }
  }

  IndexReader reader;
  PickedBox box;
  IndexedNest outer;  ///< the loops around the box
  /// Offsets have 32 bits, so that a vector holds many. In a table of over 2 GiB, a batch is one pick.
  bool offsets_fit;
};

}  // namespace nnkern::detail::inline NNKERN_ISA
