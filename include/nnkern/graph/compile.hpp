// From a network to a program: the passes in their order.
#pragma once

#include "nnkern/graph/passes/choose_storage_order.hpp"
#include "nnkern/graph/passes/find_activations.hpp"
#include "nnkern/graph/passes/find_norms.hpp"
#include "nnkern/graph/passes/fold_affine.hpp"
#include "nnkern/graph/passes/fold_batch_norm.hpp"
#include "nnkern/graph/passes/fold_constants.hpp"
#include "nnkern/graph/passes/fuse.hpp"
#include "nnkern/graph/passes/join_elementwise.hpp"
#include "nnkern/graph/passes/keep_weights_narrow.hpp"
#include "nnkern/graph/passes/move_views.hpp"
#include "nnkern/graph/passes/narrow_to_halves.hpp"
#include "nnkern/graph/passes/prepare_matmuls.hpp"
#include "nnkern/graph/passes/simplify.hpp"
#include "nnkern/graph/runtime/binding.hpp"
#include "nnkern/graph/runtime/placement.hpp"
#include "nnkern/ops/isa_facts.hpp"

namespace nnkern::detail::graph {

/// Gives the inputs new shapes, and infers all others again.
inline Result<> resize_inputs(Network& network, std::span<const Shape> shapes) {
  if (const std::size_t inputs = network.inputs.size() - network.initial_states.size();
      shapes.size() != inputs)
    return invalid("compile: there are ", shapes.size(), " input_shapes for ", inputs, " inputs");
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    Node& input = network.nodes[network.inputs[i]];
    input.info.shape = shapes[i];
    NNKERN_TRY(about(input, check_input(input.info)));
  }
  std::vector<AnyConstView> x;
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.computed()) continue;
    x.clear();
    for (const Id input : node.inputs)
      x.push_back(input == absent ? AnyConstView() : phantom_input(network.nodes[input].info));
    NNKERN_TRY(about(node, infer_shape(node, x)));
  }
  return check_state_shapes(network);
}

/// The passes that make one layer of several, for a network whose constants are folded. `quantize_graph` runs
/// them too, so that no value is rounded that a float plan would not even store. What is done to views suits
/// the present shapes alone, and so needs `final_shapes`.
inline Result<> merge_layers(Network& network, bool final_shapes) {
  network.count_uses();
  if (final_shapes) merge_views(network);
  find_powers(network);
  find_activations(network);
  find_norms(network);
  if (final_shapes) {
    prepare_matmuls(network);
    SinkViewsPass(network).run();
    merge_views(network);
  }
  fold_padding(network);
  network.count_uses();
  // Exporters put constant arithmetic on both sides of a batch norm.
  NNKERN_TRY(AffinePass(network).run());
  NNKERN_TRY(fold_batch_norms(network));
  network.count_uses();
  NNKERN_TRY(AffinePass(network).run());
  fold_clamps(network);
  return {};
}

/// `bytes` is the caller's choice, or 0.
inline Cache cache_of(const IsaFacts& cpu, Index bytes) {
  // Cores with a smaller share have one cache between them, and shorter bands cost 1 to 3% more instructions.
  constexpr Index least = Index{256} * 1024;
  // A third level of cache is nearly as fast as the second. A board's memory, shared by its cores, is not.
  return {.bytes = bytes > 0 ? bytes : std::max(cpu.l2_bytes, least),
          .miss_cycles = cpu.has_third_level ? 1.0 / 16 : 1.0 / 2};
}

/// `convert` is null, unless floats are to be narrowed to halves.
inline Result<> compile(Network& network, std::span<const Shape> input_shapes, bool optimize,
                        const Operator* convert, Prefer prefer, Index cache_bytes, Program& program) {
  const bool saves_memory = prefer == Prefer::Memory;
  network.count_uses();
  if (!input_shapes.empty()) NNKERN_TRY(resize_inputs(network, input_shapes));
  digest_constants(network);
  if (saves_memory) NNKERN_TRY(keep_byte_weights(network));
  NNKERN_TRY(fold_constants(network, optimize));
  if (saves_memory && convert == nullptr) NNKERN_TRY(keep_half_weights(network));
  if (optimize) {
    skip_idle_layers(network);
    NNKERN_TRY(merge_layers(network, true));
  }
  network.count_uses();
  if (convert != nullptr) NNKERN_TRY(HalfPass(network, *convert).run());
  // Again, for constant matrices that have become weights, and for layers that `HalfPass` left in floats.
  if (saves_memory) NNKERN_TRY(keep_half_weights(network));
  NNKERN_TRY(pack_all_weights(network, prefer));
  if (optimize) JoinPass(network, JoinPass::Tables).run();
  if (optimize) fuse_elementwise(network);
  if (optimize) JoinPass(network, JoinPass::All).run();
  NNKERN_TRY(own_constants(network));
  if (optimize) StorageOrderPass(network).run();
  const Result<IsaFacts> cpu = isa_facts();
  NNKERN_TRY(cpu);
  program.share_tasks = cpu->share_tasks;
  Placement(network, program, optimize).run(cache_of(*cpu, cache_bytes));
  return bind_steps(program);
}

}  // namespace nnkern::detail::graph
