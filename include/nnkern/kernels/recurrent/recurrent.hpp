// `lstm` and `gru`, once they are prepared. A run has four parts:
//
// 1. The input products of all steps, as one pointwise convolution whose tiles store their sums in scratch.
// 2. The initial state goes into scratch: as floats or, for 8 bits, as int16.
// 3. The steps (steps.hpp).
// 4. The sequence and the final state go to where the caller wants them.
#pragma once

#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/kernels/copy/bound_copy.hpp"
#include "nnkern/kernels/recurrent/gate_weights.hpp"
#include "nnkern/kernels/recurrent/steps.hpp"
#include "nnkern/spec/recurrent.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// All that a recurrent layer needs of its type.
struct RecurrentKernels {
  KernelSetChoice choose = nullptr;
  RowKernel widen = nullptr;  ///< from the stored type to that of the history; null for Float32
  RowKernel narrow =
      nullptr;  ///< back again, for Float16. Of int16 that are 8-bit values, the low bytes will do
  GatePass reset = nullptr;
  GatePass gates = nullptr;
};

class Recurrent final : public PreparedRecurrence {
 public:
  static PreparedResult prepare(const Recurrence& recurrence, DataType value_type,
                                const RecurrentSetup& setup, const RecurrentKernels& kernels) {
    auto made = std::make_unique<Recurrent>(recurrence, value_type, setup, kernels);
    NNKERN_TRY(made->pack_matrices(setup.weights));
    NNKERN_TRY(made->pack_vectors(setup.weights));
    return std::unique_ptr<const Prepared>(std::move(made));
  }

  Recurrent(const Recurrence& recurrence, DataType value_type, const RecurrentSetup& setup,
            const RecurrentKernels& kernels)
      : PreparedRecurrence(recurrence, value_type, setup),
        kernels_(kernels),
        size_{units, round_up(units, is_float(type) ? lanes : 2 * lanes)},
        steps_{.recurrent = &recurrent_.filter,
               .candidate = kernels.reset != nullptr ? &candidate_.filter : nullptr,
               .reset = kernels.reset,
               .gates = kernels.gates,
               .constants = {.width = size_.width},
               .state_bytes = is_float(type) ? 4 : 2,
               .reverse = rule.reverse} {}

  Result<> bind(const Call& call, const Padding& /*padding*/, Emit emit) const override {
    const Index steps = call.y.shape()[0] - rule.extra_rows(type);
    BoundSequence state = bound_for(call, call.y);
    state.final_cell_offset = steps * byte_stride(call.y, 0);
    emit_state(state, state.scratch_bytes, kernel, emit);
    return {};
  }

  void bind_in_place(const Call& call, Emit emit) const override {
    BoundSequence state = bound_for(call, rule.by_step(call.y));
    state.in_place = true;
    emit_state(state, state.scratch_bytes, kernel, emit);
  }

  Index scratch_bytes(const Shape& x, const Shape& /*y*/, int threads) const override {
    const Shape sequence = rule.by_step(x);
    return size_sum(
        lay_out(sequence).scratch_bytes(),
        direct_scratch_bytes(ConvJob{.filter = &input_.filter}.sized(1, sequence[0], sequence[1]), threads));
  }

  void for_each_memory(FunctionRef<void(const Memory&)> visit) const override {
    for (const Memory* memory : {&input_.memory, &recurrent_.memory, &candidate_.memory, &vectors_})
      visit(*memory);
  }

 private:
  /// The strides of a `[B, H]` state in bytes.
  struct StateStrides {
    bool present = false;
    Index row = 0;
    Index unit = 0;
  };

  struct BoundSequence {
    void run(const Frame& frame) const {
      Byte* const spare = steps.products.in(frame.scratch);  // before the products, and after the steps
      Byte* const history = steps.history.in(frame.scratch);
      Byte* const cell = steps.cell.in(frame.scratch);
      const bool has_cell = layer->rule.has_cell;
      load_state(history + steps.initial_offset(), frame.x[1], hidden_strides, false, spare);
      if (has_cell) load_state(cell, frame.x[2], cell_strides, true, spare);
      products.run({.y = spare,
                    .x = frame.x,
                    .scratch = frame.scratch + steps.scratch_bytes(),
                    .threads = frame.threads});
      steps.run(frame.scratch, frame.threads);
      sequence.run(frame.y, stored(history + steps.sequence_offset(), count, spare), frame.threads);
      const Index size = element_size(layer->type);
      if (in_place) {
        const auto own = [&](std::size_t i, const StateStrides& strides) {
          return Grid{const_cast<Byte*>(frame.x[i]), strides.row, strides.unit};
        };
        store_state(own(1, hidden_strides), stored(history + steps.final_offset(), 1, spare), size);
        if (has_cell) store_state(own(2, cell_strides), stored(cell, 1, spare), std::max<Index>(size, 2));
      } else if (has_cell) {
        for (Index row = 0; row < layer->rule.extra_rows(layer->type); ++row) {
          store_state({frame.y + final_cell_offset + row * y_strides[0], y_strides[1], y_strides[2]},
                      stored(cell, 1, spare) + row, size);
        }
      }
    }

    /// Fills a slot of the history, or the cell, with a part of the initial state.
    void load_state(Byte* to, const Byte* from, const StateStrides& strides, bool is_cell,
                    Byte* spare) const {
      const DataType own = is_cell ? cell_type(layer->type) : layer->type;
      const Index size = element_size(own);
      const Index width = layer->size_.width;
      const StorageParams& hidden = layer->steps_.constants.hidden;
      const bool converts = size != layer->steps_.state_bytes;
      Byte* const dense = converts ? spare : to;
      if (!strides.present || width != layer->units)
        std::memset(dense, size == 1 ? hidden.zero ^ hidden.flip : 0, to_size(batch * width * size));
      if (strides.present)
        copy_grid({dense, width * size, size}, {from, strides.row, strides.unit}, batch, layer->units, size);
      StorageParams keeping_zero = hidden;
      keeping_zero.zero = hidden.flip;
      if (converts) layer->kernels_.widen(one_row(to, dense, batch * width), keeping_zero);
    }

    /// Some slots of the history, or the cell, as values that only need copying. They may be put into
    /// `spare`.
    const Byte* stored(const Byte* from, Index slots, Byte* spare) const {
      if (layer->kernels_.narrow == nullptr) return from;
      layer->kernels_.narrow(one_row(spare, from, slots * batch * layer->size_.width), {});
      return spare;
    }

    void store_state(Grid to, const Byte* from, Index size) const {
      const Index stride = layer->stored_stride();
      copy_grid(to, {from, layer->size_.width * stride, stride}, batch, layer->units, size);
    }

    const Recurrent* layer;
    Index count;  ///< of the steps
    Index batch;
    Steps steps;
    BoundDirect products;
    StridedCopy sequence;  ///< from the history to y
    StateStrides hidden_strides;
    StateStrides cell_strides;
    std::array<Index, 3> y_strides;
    Index scratch_bytes;
    bool in_place = false;  ///< if not, the final cell goes into y, this many bytes from its start:
    Index final_cell_offset = 0;
  };

  /// The bytes from one unit to the next in what `BoundSequence::stored` gives.
  Index stored_stride() const { return type == Float32 ? 4 : 2; }

  Steps lay_out(const Shape& x) const { return {steps_, x[0], x[1], input_.filter.outputs}; }

  /// y is `[T or more, B, H]`.
  BoundSequence bound_for(const Call& call, const AnyView& y) const {
    const AnyConstView x = rule.by_step(call.x[0]);
    const Index count = x.shape()[0];
    const Index batch = x.shape()[1];
    const Steps steps = lay_out(x.shape());

    ConvJob job{.filter = &input_.filter, .x = without_address(ConstImage::of_matrix(x))};
    job.x.height = count;
    job.x.row_stride = byte_stride(x, 0);
    job.y = job.x.dense_at<Byte>(nullptr);
    job.y.size = job.y.channel_stride = 4;
    job.y.channels = input_.filter.outputs;
    job.y.pixel_stride = steps.sums_stride;
    if (batch == 1) job.x.pixel_stride = job.x.row_stride;  // so that the steps join into one row of pixels
    job.y.row_stride = size_product({batch, steps.sums_stride});
    const BoundDirect products(job, call.threads);

    LoopNest<2> nest;
    nest.wrap(units, {byte_stride(y, 2), stored_stride()});
    nest.wrap(batch, {byte_stride(y, 1), size_.width * stored_stride()});
    nest.wrap(count, {byte_stride(y, 0), size_product({batch, size_.width, stored_stride()})});
    const auto strides_of = [](const AnyConstView& state) {
      return state.present() ? StateStrides{true, byte_stride(state, 0), byte_stride(state, 1)}
                             : StateStrides{};
    };
    return {.layer = this,
            .count = count,
            .batch = batch,
            .steps = steps,
            .products = products,
            .sequence = StridedCopy(nest, element_size(type)),
            .hidden_strides = strides_of(call.x[1]),
            .cell_strides = strides_of(call.x[2]),
            .y_strides = {byte_stride(y, 0), byte_stride(y, 1), byte_stride(y, 2)},
            .scratch_bytes = size_sum(steps.scratch_bytes(), products.scratch_bytes())};
  }

  Result<> pack_matrices(const RecurrentWeightViews& weights) {
    const bool floats = is_float(type);
    // Only the tiles that multiply int16 can store their sums, which `wide` asks for.
    const auto pack = [&](GateWeights& to, const WeightsSource& source) {
      return to.pack(source, size_,
                     kernels_.choose({.wide = true,
                                      .byte_weights = source.byte_weights(),
                                      .half_weights = source.weights.type() == Float16}));
    };
    StorageParams gate_sums;
    gate_sums.scale = floats ? 1 : 0x1p-12;
    NNKERN_TRY(pack(input_, {.type = type,
                             .weights = weights.input,
                             .bias = floats ? weights.bias : AnyConstView(),
                             .input = StorageParams(type, input),
                             .output = gate_sums}));
    kernel = input_.filter.kernel_set.name();
    const DataType state = floats ? Float32 : QSymm16;
    const auto gates = [&](Index first, Index end) {
      return WeightsSource{.type = state,
                           .weights = weights.recurrent.slice(0, first * units, end * units),
                           .bias = weights.recurrent_bias.slice(0, first * units, end * units),
                           .input = StorageParams(state, output),
                           .output = gate_sums};
    };
    if (steps_.candidate == nullptr) return pack(recurrent_, gates(0, rule.gates()));
    NNKERN_TRY(pack(recurrent_, gates(0, 2)));
    return pack(candidate_, gates(2, 3));
  }

  /// The constants of the gate pass.
  Result<> pack_vectors(const RecurrentWeightViews& weights) {
    GateConstants& constants = steps_.constants;
    if (rule.cell_clip > 0) constants.cell_clip = rule.cell_clip;
    if (is_float(type) && !weights.peephole.present()) return {};
    Result<Memory> memory = Memory::allocate(4 * size_.width * 4, "weights");
    NNKERN_TRY(memory);
    vectors_ = std::move(*memory);
    if (is_float(type)) {
      size_.spread(weights.peephole, 3, vectors_.as<float>());
      constants.peephole = vectors_.as<float>();
      return {};
    }
    size_.spread(weights.bias, 4, vectors_.as<float>());
    constants.bias = vectors_.as<float>();
    constants.input_scales = input_.filter.multipliers;
    constants.recurrent_scales = recurrent_.filter.multipliers;
    constants.cell_bits = cell_fraction_bits(cell);
    constants.cell_clip /= cell.scale;
    constants.hidden_scale = factor(0x1p-30 / output.scale);
    constants.hidden = StorageParams(type, output);
    return {};
  }

  RecurrentKernels kernels_;
  GateSize size_;
  GateWeights input_;
  GateWeights recurrent_;
  GateWeights candidate_;
  Memory vectors_;  ///< the peepholes, or the bias of 8 bits
  StepKernels steps_;
};

/// For checked arguments.
template <DataType D, class Params>
PreparedResult prepare_recurrent(const Params& params, const RecurrentSetup& setup) {
  constexpr Storage s = storage_of(D);
  RecurrentKernels kernels{.choose = choose_kernel_set<s, TileKind::CompactDot>};
  if constexpr (s == Storage::Half) kernels.widen = decode_rows<s>, kernels.narrow = encode_rows<s>;
  if constexpr (s == Storage::Quant8) {
    kernels.widen = widen_bytes;
    kernels.gates = fixed_lstm_gates<>;
  } else if constexpr (std::is_same_v<Params, LstmParams>) {
    kernels.gates = setup.weights.peephole.present() ? lstm_gates<true> : lstm_gates<false>;
  } else {
    kernels.gates = params.linear_before_reset ? gru_gates<true> : gru_gates<false>;
    if (!params.linear_before_reset) kernels.reset = gru_reset<>;
  }
  return Recurrent::prepare(params, D, setup, kernels);
}

/// Interleaves the low and the high bytes of the cell, which are the last two rows of the input.
inline void bind_lstm_cell(const Call& call, Emit emit) {
  const AnyConstView& x = call.x[0];
  LoopNest<2> nest;
  nest.wrap(2, {1, byte_stride(x, 0)});
  for (int axis = 1; axis >= 0; --axis)
    nest.wrap(call.y.shape()[axis], {byte_stride(call.y, axis), byte_stride(x, axis + 1)});
  emit(Bound(BoundCopy<StridedCopy>{.from_offset = (x.shape()[0] - 2) * byte_stride(x, 0),
                                    .copier = StridedCopy(nest, 1)}));
}

}  // namespace nnkern::detail::inline NNKERN_ISA
