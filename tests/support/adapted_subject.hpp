// Makes a `Subject` of any operator.
#pragma once

#include "adapter.hpp"
#include "subjects.hpp"

namespace nnkern::test {

/// `parameters` describes them, for the subject's name.
inline Subject subject_of(const Adapter& adapter, const std::string& parameters, Accuracy accuracy) {
  const detail::Traits traits = adapter.operation.traits();
  return {
      .name = traits.name + (parameters.empty() ? "" : ": " + parameters),
      .accuracy = accuracy,
      .reference =
          [adapter](const Call& c) { return adapter.in(c.layout).reference(c.inputs, c.output, c.probe); },
      .run = [adapter](const Call& c) { return adapter.in(c.layout).run(c.inputs, c.output, c.context); },
      .shape = [adapter](const Call& c) { return adapter.in(c.layout).shape(c.inputs); },
      .scratch =
          [adapter](const Call& c) {
            return adapter.in(c.layout).scratch_size(c.inputs, c.context.threads());
          },
      .operation = adapter.operation,
      .in_place = !traits.in_place     ? 0U
                  : traits.elementwise ? 2U
                                       : 1U};
}

template <class Op>
Subject subject_of(const typename Op::Params& params, const std::string& parameters,
                   Accuracy accuracy = Accuracy::Exact) {
  return subject_of(adapter<Op>(params), parameters, accuracy);
}

}  // namespace nnkern::test
