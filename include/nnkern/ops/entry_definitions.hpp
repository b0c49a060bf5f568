// Defines what entry.hpp declares, in terms of an operator's descriptor.
#pragma once

#include "nnkern/ops/isa.hpp"
#include "nnkern/ops/operation.hpp"
#include "nnkern/ops/run_at_once.hpp"

namespace nnkern::detail {

/// The parts of an operator that depend on the instruction set, for one type.
struct Kernels {
  Result<> (*bind)(const void* params, const Call&, Emit) = nullptr;
  PreparedResult (*prepare)(const void* params, Layout, const WeightedSetup&, const KernelRequest&) = nullptr;
  PreparedResult (*prepare_recurrence)(const void* params, const RecurrentSetup&) = nullptr;
};
using ScratchBytes = Index (*)(const void* params, const Call&);

template <class Op>
const typename Op::Params& params_of(const void* params) {
  return *static_cast<const typename Op::Params*>(params);
}

inline namespace NNKERN_ISA {

#if NNKERN_HAS_KERNELS

/// Whether there are kernels that this CPU may run. Nothing below is asked for otherwise.
inline Result<> check_cpu() { return {}; }

template <class Op, DataType D>
constexpr Kernels kernels_of() {
  Kernels kernels;
  kernels.bind = [](const void* params, const Call& call, Emit emit) -> Result<> {
    if constexpr (HasWeights<Op>) {
      return call.prepared->bind(call, Op::padding(params_of<Op>(params)), emit);
    } else if constexpr (Recurs<Op>) {
      return call.prepared->bind(call, 0, emit);
    } else {
      Op::template bind<D>(params_of<Op>(params), call, emit);
      return {};
    }
  };
  if constexpr (HasWeights<Op>) {
    kernels.prepare = [](const void* params, Layout layout, const WeightedSetup& setup,
                         const KernelRequest& request) {
      return Op::template prepare<D>(params_of<Op>(params), layout, setup, request);
    };
  }
  if constexpr (Recurs<Op>) {
    kernels.prepare_recurrence = [](const void* params, const RecurrentSetup& setup) {
      return Op::template prepare_recurrence<D>(params_of<Op>(params), setup);
    };
  }
  return kernels;
}

template <class Op>
constexpr ScratchBytes scratch_bytes_of() {
  return [](const void* params, const Call& call) { return Op::scratch_bytes(params_of<Op>(params), call); };
}

#else

// src/common.cpp defines these, to choose among the instruction sets.
inline Result<> check_cpu();
template <class Op, DataType D>
Kernels kernels_of();
template <class Op>
ScratchBytes scratch_bytes_of();

#endif

}  // namespace NNKERN_ISA

template <class Op>
constexpr Operator make_operator() {
  using Params = typename Op::Params;
  Operator op{
      .traits = [](const void* p) { return Op::traits(params_of<Op>(p)); },
      .shape = [](const void* p, Layout layout, Views x) { return Op::shape(params_of<Op>(p), layout, x); },
      .check = [](const void* p, const Call& call) { return Op::check(params_of<Op>(p), call); },
      .source = [](const void* p, const Call& call, std::size_t input,
                   int axis) { return Op::source(params_of<Op>(p), call, input, axis); },
      .instructions = isa};
  op.bind = [](const void* p, const Call& call, Emit emit) -> Result<> {
    NNKERN_TRY(check_cpu());
    return Op::Types::with(call.x[0].type(),
                           [&]<DataType D>(TypeTag<D>) { return kernels_of<Op, D>().bind(p, call, emit); });
  };
  if constexpr (HasScratch<Op>) {
    op.scratch_bytes = [](const void* p, const Call& call) { return scratch_bytes_of<Op>()(p, call); };
  }
  if constexpr (HasWeights<Op> || Recurs<Op>) {
    op.scratch_bytes = [](const void* /*params*/, const Call& call) {
      return call.prepared->scratch_bytes(call.x[0].shape(), call.y.shape(), call.threads);
    };
  }
  if constexpr (Recurs<Op>) {
    op.prepare_recurrence = [](const void* p, DataType type, const RecurrentSetup& setup) -> PreparedResult {
      NNKERN_TRY(check_cpu());
      return Op::Types::with(
          type, [&]<DataType D>(TypeTag<D>) { return kernels_of<Op, D>().prepare_recurrence(p, setup); });
    };
  }
  if constexpr (HasWeights<Op>) {
    op.prepare = [](const void* p, Layout layout, DataType type, const WeightedSetup& setup,
                    const KernelRequest& request) -> PreparedResult {
      NNKERN_TRY(check_cpu());
      return Op::Types::with(type, [&]<DataType D>(TypeTag<D>) {
        return kernels_of<Op, D>().prepare(p, layout, setup, request);
      });
    };
  }
  if constexpr (requires { &Op::view; }) {
    op.view = [](const void* p, const Shape& x, const Position& at, const Shape& y) {
      return Op::view(params_of<Op>(p), x, at, y);
    };
  }
  if constexpr (requires { &Params::clamp; })
    op.clamp = [](void* p) -> Clamp& { return static_cast<Params*>(p)->clamp; };
  if constexpr (requires { &Params::padding; })
    op.padding = [](void* p) -> Padding& { return static_cast<Params*>(p)->padding; };
  if constexpr (HasWeights<Op>)
    op.accumulation = [](void* p) -> Accumulation& { return static_cast<Params*>(p)->accumulation; };
  return op;
}

/// Prepares any weights, and then binds and runs.
inline Result<> run_kernels(const Kernels& kernels, const void* params, Layout layout, Views x,
                            const AnyView& y, const ContextRef& context) {
  std::unique_ptr<const Prepared> prepared;
  if (kernels.prepare != nullptr) {
    const WeightedSetup setup{.input = x[0].quantization(),
                              .output = y.quantization(),
                              .weights = x[1],
                              .bias = x[2],
                              .input_shape = x[0].shape()};
    PreparedResult packed = kernels.prepare(params, layout, setup, {});
    NNKERN_TRY(packed);
    prepared = std::move(*packed);
  } else if (kernels.prepare_recurrence != nullptr) {
    PreparedResult packed = kernels.prepare_recurrence(params, recurrent_setup(x, y.quantization()));
    NNKERN_TRY(packed);
    prepared = std::move(*packed);
    x = x.first(first_recurrent_weight);
  }
  const Call call{.x = x, .y = y, .layout = layout, .threads = context.threads(), .prepared = prepared.get()};
  return run_at_once(x, y, context, [&](Emit emit) { return kernels.bind(params, call, emit); });
}

namespace entry {

template <class Op, DataType D>
Result<> run(const typename Op::Params& params, Layout layout, std::initializer_list<AnyConstView> x,
             const AnyView& y, const ContextRef& context) {
  if (y.shape().elements() == 0) return {};
  NNKERN_TRY(check_cpu());
  return run_kernels(kernels_of<Op, D>(), &params, layout, x, y, context);
}

template <class Op, DataType D>
Result<> call(const typename Op::Params& params, Layout layout, std::initializer_list<AnyConstView> x,
              const AnyView& y, const ContextRef& context) {
  NNKERN_TRY(Op::check(params, {.x = x, .y = y, .layout = layout}));
  return run<Op, D>(params, layout, x, y, context);
}

template <class Op, DataType D>
PreparedResult prepare(const typename Op::Params& params, Layout layout, const WeightedSetup& setup,
                       const KernelRequest& request) {
  NNKERN_TRY(Op::check_setup(params, layout, D, setup));
  NNKERN_TRY(check_cpu());
  return kernels_of<Op, D>().prepare(&params, layout, setup, request);
}

template <class Op, DataType D>
PreparedResult prepare_recurrence(const typename Op::Params& params, const RecurrentSetup& setup) {
  NNKERN_TRY(check_recurrent_setup(params, D, setup));
  NNKERN_TRY(check_cpu());
  return kernels_of<Op, D>().prepare_recurrence(&params, setup);
}

template <class Op>
Result<Index> scratch_size(const typename Op::Params& params, Layout layout, DataType type,
                           std::initializer_list<Shape> x, const Shape& y, int threads) {
  if (y.elements() == 0) return Index{0};
  NNKERN_TRY(check_cpu());
  std::array<AnyConstView, most_inputs> inputs;
  std::transform(x.begin(), x.end(), inputs.begin(),
                 [&](const Shape& shape) { return phantom(type, shape); });
  return ContextRef::scratch_request(scratch_bytes_of<Op>()(
      &params, {.x = inputs, .y = phantom(type, y), .layout = layout, .threads = std::max(threads, 1)}));
}

template <class Op>
const Operator& describe() {
  static constexpr Operator op = make_operator<Op>();
  return op;
}

}  // namespace entry
}  // namespace nnkern::detail
