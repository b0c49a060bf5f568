// What passes between the three stages of an operator: check, bind and run.
//
// *Binding* looks at the types, shapes, strides and quantisations of checked operands, but never at their
// addresses or elements. It chooses the kernels and cuts the work, and gives the outcome as a `Bound`.
// *Running* a `Bound` takes only the addresses, in a `Frame`. A public call binds and runs at once. A plan
// binds when it is compiled, and keeps a copy of each `Bound`.
//
// Nothing here depends on the instruction set, so this is also where `nnkern::compiled` is cut.
#pragma once

#include <span>
#include <type_traits>

#include "nnkern/core/any_view.hpp"
#include "nnkern/core/context.hpp"
#include "nnkern/core/output_layers.hpp"

namespace nnkern::detail {

using Views = std::span<const AnyConstView>;

class Prepared;

/// The operands of an operator.
struct Call {
  Views x;  ///< optional inputs are there, but absent
  const AnyView& y;
  Layout layout = NHWC;  ///< for operators on images
  int threads = 1;       ///< that are expected to run it
  bool kept = false;     ///< whether it will run many times, so that even a small job pays for a table
  const Prepared* prepared =
      nullptr;  ///< a weighted operator's packed weights, which stand for x[1] and x[2]
  /// If y is a band of rows, the shape of the whole output. A convolution takes the algorithm that suits
  /// that.
  const Shape* whole = nullptr;
};

/// A view that can be checked and bound, but not read. Its first element lies `offset` elements into a buffer
/// that does not exist.
inline AnyView phantom(DataType type, const Shape& shape, const Strides& strides,
                       const Quantization& quantization = {}, Index offset = 0) {
  const auto address = static_cast<std::uintptr_t>(alignment + offset * element_size(type));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced
  return {type, reinterpret_cast<void*>(address), shape, strides, quantization};
}
inline AnyView phantom(DataType type, const Shape& shape, const Quantization& quantization = {}) {
  return phantom(type, shape, dense_strides(shape), quantization);
}

/// The bytes from the first element of `whole` to that of `part`, a view that was derived from it.
inline Index offset_in(const AnyConstView& whole, const AnyConstView& part) {
  return static_cast<std::intptr_t>(reinterpret_cast<std::uintptr_t>(part.data()) -
                                    reinterpret_cast<std::uintptr_t>(whole.data()));
}

/// A box of a tensor's elements: `extents[axis]` indices from `begin[axis]` on.
struct Region {
  Indices begin = {};
  Shape extents = {};

  static Region whole(const Shape& shape) {
    Region region{Indices(shape), shape};
    for (int axis = 0; axis < shape.size(); ++axis) region.begin[axis] = 0;
    return region;
  }
  friend bool operator==(const Region&, const Region&) = default;
};

/// A rectangle of one image of a batch, in some of its channels.
struct ImageRegion {
  Index batch;
  Index row;
  Index rows;
  Index column;
  Index columns;
  Index channel;
  Index channels;
};

/// Runs on the worker that finished a region of the output, while that is still in its cache.
using Epilogue = FunctionRef<void(const ImageRegion&)>;

/// Shares out numbered tasks: calls `work(worker, claim)` once for each thread, which then takes tasks until
/// `claim` returns false. Each thread starts with neighbouring ones.
using ShareTasks = void (*)(const Threads&, Index tasks,
                            FunctionRef<void(int, FunctionRef<bool(Index&)>)> work);

/// All that one run knows. The operands have the strides that were bound.
struct Frame {
  Byte* y = nullptr;               ///< the first element of the output
  const Byte* const* x = nullptr;  ///< that of each input
  Byte* scratch = nullptr;         ///< aligned, and enough for these threads
  /// A plan is bound for one thread, and may be run by any number. They change no result.
  Threads threads = {};
  const Byte* table = nullptr;         ///< see `Bound::fill_table`
  const Epilogue* epilogue = nullptr;  ///< weighted operators call it for every part of y, once
  /// All that the epilogue does, if tiles can do it. An algorithm that has them do so does not call it.
  const OutputLayers* output_layers = nullptr;
};

struct MapRun;

/// The kernel of a bound element-wise operator, for a caller that hands it whole blocks by itself.
struct BlockKernel {
  void (*run)(const void* state, const MapRun&) = nullptr;
  const void* state = nullptr;
  bool swaps_inputs = false;  ///< whether it takes the operator's second input first
};

/// Work that is ready to run. It refers to a *state*: a small, trivially copyable struct of kernel pointers,
/// constants and loop bounds, with a member `run(const Frame&)`. A state holds no address of an operand, nor
/// of itself, so a copy of its bytes serves as well.
struct Bound {
  static constexpr std::size_t state_alignment = 16;

  template <class State>
  explicit Bound(const State& bound, Index scratch = 0, const char* algorithm = nullptr)
      : state(&bound), size(sizeof bound), scratch_bytes(scratch), kernel(algorithm) {
    static_assert(std::is_trivially_copyable_v<State> && alignof(State) <= state_alignment);
    run = [](const void* self, const Frame& frame) { static_cast<const State*>(self)->run(frame); };
    if constexpr (requires { &State::run_region; }) {
      run_region = [](const void* self, const Frame& frame, const Region& region) {
        static_cast<const State*>(self)->run_region(frame, region);
      };
    }
    if constexpr (requires { &State::block_kernel; })
      block_kernel = [](const void* self) { return static_cast<const State*>(self)->block_kernel(); };
    if constexpr (requires { &State::fill_table; }) {
      fill_table = [](const void* self, const Frame& frame, Byte* table) {
        static_cast<const State*>(self)->fill_table(frame, table);
      };
    }
    if constexpr (requires { &State::check_indices; }) {
      check_indices = [](const void* self, const Frame& frame) {
        return static_cast<const State*>(self)->check_indices(frame);
      };
    }
  }

  const void* state;
  std::size_t size;
  Index scratch_bytes;  ///< for `Call::threads`
  const char* kernel;   ///< the algorithm, where an operator has several
  void (*run)(const void* state, const Frame&);
  /// Element-wise operators only: computes any region of y on the calling thread, with no further binding.
  void (*run_region)(const void* state, const Frame&, const Region&) = nullptr;
  /// Where there is one, it comes before `run`, and works out `Frame::table` from all inputs but the first.
  /// The table is all the scratch that such work needs. A plan in which those inputs are constants fills it
  /// only once.
  void (*fill_table)(const void* state, const Frame&, Byte* table) = nullptr;
  /// The one way in which work can fail: it refuses the elements of x[1], and reads nothing else. Only an
  /// operator's first `Bound` may have it, and it comes before all else, so that nothing has been written. A
  /// plan in which x[1] is a constant asks only once, when it is compiled.
  Result<> (*check_indices)(const void* state, const Frame&) = nullptr;
  /// Element-wise operators only: their kernel, which suits any shapes and strides. It refers to the state.
  BlockKernel (*block_kernel)(const void* state) = nullptr;
};

/// Takes what an operator has bound, and either runs or copies it before it returns. Most operators emit one
/// `Bound`. If there are several, they run in that order, and the first asks for the most scratch: a call
/// that cannot get it must not have written anything.
using Emit = FunctionRef<void(const Bound&)>;

}  // namespace nnkern::detail
