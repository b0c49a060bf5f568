// From an operator's name to its call.
#include "../support/adapter.hpp"
#include "params.hpp"

namespace nnkern::cases {
namespace {

void limit_inputs(const Case& c, std::size_t count, std::size_t most) {
  if (count > most) throw Inexpressible(text("there are ", count, " inputs, but ", c.op, " takes ", most));
}

test::Adapter adapter_for(const Case& c) {
  std::optional<test::Adapter> found;
  test::for_each_operator([&]<class Op>() {
    if (c.op != Op::traits({}).name) return;
    found = test::adapter<Op>(params_of<typename Op::Params>(c), c.layout.value_or(NHWC));
    if (test::adapting::Public<Op>::has_layout && !c.layout) throw BadInput("\"layout\" is missing");
  });
  if (!found) throw BadInput("unknown operator \"" + c.op + '"');
  return *found;
}

}  // namespace

Result<> call_operator(const Case& c, std::span<const AnyConstView> inputs, std::span<const AnyView> outputs,
                       bool reference) {
  if (c.op == "split") {
    limit_inputs(c, inputs.size(), 1);
    const auto params = params_of<SplitParams>(c);
    const AnyConstView x = inputs.empty() ? AnyConstView() : inputs[0];
    return reference ? ref::split(x, outputs, params) : split(x, outputs, params);
  }
  const test::Adapter adapter = adapter_for(c);
  limit_inputs(c, inputs.size(), adapter.functions->inputs);
  if (outputs.size() > 1) throw Inexpressible(text("there are ", outputs.size(), " outputs, expected 1"));
  const AnyView y = outputs.empty() ? AnyView() : outputs[0];
  Context context;
  return reference ? adapter.reference(inputs, y) : adapter.run(inputs, y, context);
}

}  // namespace nnkern::cases
