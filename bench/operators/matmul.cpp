#include "../operators.hpp"
#include "../weighted.hpp"
#include "nnkern/ops/batch_matmul.hpp"

namespace nnkern::bench {
namespace {

void prepare_batch_matmul(Workload& w) {
  describe_batch_matmul(w);
  w.bind([b = w.inputs[1]]<DataType D>(const ConstView<D>& a, const View<D>& y, Context& c) {
    return batch_matmul(a, b.as<D>(), y, {}, c);
  });
}

}  // namespace

std::vector<Operator> matmul_operators() { return {{"batch_matmul", "matmul", prepare_batch_matmul}}; }

}  // namespace nnkern::bench
