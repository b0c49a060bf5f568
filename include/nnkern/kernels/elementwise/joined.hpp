// Runs several element-wise layers in one pass over their operands.
//
// The blocks that the driver hands over are cut into *strips*. Each strip goes through all the layers, and
// the values between them stay in buffers in the first-level cache. The layers run their own kernels, so the
// bits are those of the separate layers, and nothing is compiled for a combination of them.
#pragma once

#include "nnkern/kernels/elementwise/activation.hpp"
#include "nnkern/spec/joined.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

static_assert(JoinedLayers::most_inputs < map_operands);
static_assert(Index{sizeof(JoinedLayers::Repeated)} >= block * 8 && JoinedLayers::buffer_bytes >= block * 8);

/// For rows of blocks that together fit into a buffer.
inline void run_strip(const MapRun& strip, const JoinedLayers& layers) {
  alignas(alignment) Byte buffers[JoinedLayers::most_buffers][JoinedLayers::buffer_bytes];
  MapRun own;
  own.blocks = strip.blocks;
  own.rows = strip.rows;
  for (const JoinedLayers::Member& member : layers.members) {
    for (std::size_t k = 0; k < member.inputs; ++k) {
      const auto& [source, number, size] = member.x[k];
      if (source == JoinedLayers::Source::Input) {
        own.from[k] = strip.from[number];
        own.step[k] = strip.step[number];
        own.stride[k] = strip.stride[number];
      } else {
        const bool repeats = source == JoinedLayers::Source::Constant;
        own.from[k] = repeats ? layers.constants[number].bytes : buffers[number];
        own.step[k] = repeats ? 0 : block * size;
        own.stride[k] = own.step[k] * strip.blocks;
      }
    }
    const bool last = &member == &layers.members.back();
    own.to = last ? strip.to : buffers[member.y.number];
    own.to_stride = last ? strip.to_stride : block * member.y.size * strip.blocks;
    member.kernel.run(member.kernel.state, own);
  }
}

struct JoinedConstants {
  const JoinedLayers* layers;
  std::size_t inputs;
};

inline void joined_kernel(const MapRun& run, const JoinedConstants& constants) {
  const JoinedLayers& layers = *constants.layers;
  const Index most = layers.strip / block;
  if (run.rows * run.blocks <= most) return run_strip(run, layers);
  const Index rows = std::max<Index>(most / run.blocks, 1);
  const Index to_step = block * layers.members.back().y.size;
  MapRun strip;
  for (Index row = 0; row < run.rows; row += rows) {
    strip.rows = std::min(rows, run.rows - row);
    for (Index first = 0; first < run.blocks; first += most) {
      strip.blocks = std::min(most, run.blocks - first);
      strip.to = run.to + row * run.to_stride + first * to_step;
      strip.to_stride = run.to_stride;
      for (std::size_t k = 0; k < constants.inputs; ++k) {
        strip.from[k] = run.from[k] + row * run.stride[k] + first * run.step[k];
        strip.step[k] = run.step[k];
        strip.stride[k] = run.stride[k];
      }
      run_strip(strip, layers);
    }
  }
}

/// Whatever lies between one byte and another, it is a table.
template <class = void>
void bind_joined(const JoinedParams& params, const Call& call, Emit emit) {
  const JoinedConstants constants{params.layers, call.x.size()};
  if (call.x.size() == 1 && element_size(call.x[0].type()) == 1 && element_size(call.y.type()) == 1) {
    LookupTable bytes;
    LookupTable table;
    std::iota(bytes.begin(), bytes.end(), std::uint8_t{0});
    joined_kernel({.to = reinterpret_cast<Byte*>(table.data()),
                   .from = {reinterpret_cast<const Byte*>(bytes.data())},
                   .step = {block},
                   .blocks = 256 / block},
                  constants);
    return emit_unary(call, look_up_bytes, table, 12, emit);
  }
  emit(Bound(BoundMap(MapOperands(call), joined_kernel, constants, 12 * std::ssize(params.layers->members))));
}

}  // namespace nnkern::detail::inline NNKERN_ISA
