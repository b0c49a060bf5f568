// Runs a chain: threads claim bands, and take each through all the steps.
#pragma once

#include "nnkern/graph/runtime/binding.hpp"
#include "nnkern/graph/runtime/chain_rows.hpp"

namespace nnkern::detail::graph {

/// One thread's way through the bands.
class ChainWorker {
 public:
  using Finished = FunctionRef<void(std::size_t step)>;

  /// `scratch` is that of all workers. Each has its kernels' part, and all but the first their line buffers.
  ChainWorker(const Program& program, const Chain& chain, const std::uintptr_t* bases, Byte* scratch,
              int worker)
      : program_(program),
        chain_(chain),
        bases_(bases),
        scratch_(scratch + worker * (chain.scratch_bytes + chain.buffer_bytes)),
        buffers_(worker > 0
                     ? scratch_ - chain.buffer_bytes
                     : resolve({Address::arena, to_size(program.arena_offsets[chain.buffer])}, bases)) {}

  /// `task` counts the bands of all images. `finished` may be null.
  void run(Index task, const Finished* finished) {
    image_ = task / chain_.bands;
    const std::size_t number = to_size(task % chain_.bands);
    const bool goes_on = std::exchange(next_task_, task + 1) == task && number > 0;
    const Band& band = goes_on ? chain_.carrying[number] : chain_.starting[number];
    if (goes_on) carry(band);
    band_ = &band;
    for (std::size_t i = 0; i < chain_.steps.size(); ++i) {
      if (band.made[i].count() > 0) run_step(i);
      if (finished != nullptr) (*finished)(chain_.first + i);
    }
  }

 private:
  void carry(const Band& next) const {
    for (std::size_t i = 0; i < chain_.buffers.size(); ++i) {
      const RowRange rows = carried(*band_, next, i);
      if (rows.count() > 0)
        std::memmove(buffers_ + chain_.buffers[i].offset, row_in(i, rows.begin),
                     to_size(rows.count() * chain_.buffers[i].row_bytes));
    }
  }

  Byte* row_in(std::size_t buffer, Index row) const {
    const LineBuffer& lines = chain_.buffers[buffer];
    return buffers_ + lines.offset + (row - band_->held[buffer].begin) * lines.row_bytes;
  }

  /// The first element of an operand that the rows `made` of its step need.
  Byte* locate(const Operand& operand, const Address& whole, const RowAccess& access, RowRange made) const {
    const Index row = access.read_by(made).begin;
    if (access.buffer == RowAccess::outside)
      return resolve(whole, bases_) + image_ * access.image_bytes + row * access.row_bytes;
    return row_in(access.buffer, row) + operand.place.at.offset * element_size(operand.info.type);
  }

  void run_step(std::size_t number) const {
    const Step& step = program_.steps[chain_.first + number];
    const BoundStep& bound = program_.bound_steps[chain_.first + number];
    const StepRows& rows = chain_.steps[number];
    const RowRange made = band_->made[number];
    std::array<const Byte*, most_inputs> x;
    for (std::size_t i = 0; i < bound.inputs; ++i) x[i] = locate(step.x[i], bound.x[i], rows.x[i], made);
    Frame frame{.y = locate(step.y, bound.y, rows.y, made), .x = x.data(), .scratch = scratch_};
    const BoundOperator& layer = chain_.regions[band_->regions[number]].on_slices();
    bound.followers.empty() ? layer.run(frame) : run_with_followers(step, bound, layer, frame);
  }

  const Program& program_;
  const Chain& chain_;
  const std::uintptr_t* bases_;
  Byte* scratch_;
  Byte* buffers_;
  const Band* band_ = nullptr;
  Index image_ = 0;
  Index next_task_ = -1;  ///< the one that could use the rows that the buffers hold
};

/// For threads that the chain suits. The first of them calls `finished` after each step of each of its bands.
[[gnu::noinline]] inline void run_chain(const Program& program, const Chain& chain,
                                        const std::uintptr_t* bases, const Frame& frame,
                                        const ChainWorker::Finished& finished) {
  program.share_tasks(frame.threads, chain.images * chain.bands,
                      [&](int worker, FunctionRef<bool(Index&)> claim) {
                        ChainWorker own(program, chain, bases, frame.scratch, worker);
                        for (Index task = 0; claim(task);) own.run(task, worker == 0 ? &finished : nullptr);
                      });
}

}  // namespace nnkern::detail::graph
