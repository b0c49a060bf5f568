// `batch_norm`: its four coefficients become one affine function for each channel.
#pragma once

#include "nnkern/kernels/elementwise/affine.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class BoundBatchNorm {
 public:
  BoundBatchNorm(const AffineKernels& kernels, const BatchNormParams& params, const Call& call)
      : map_(kernels, call.layout, call.x[0], call.y),
        mean_(call.x[1]),
        variance_(call.x[2]),
        gamma_(call.x[3]),
        beta_(call.x[4]),
        epsilon_(params.epsilon) {}

  void fill_table(const Frame& frame, Byte* memory) const {
    const AffineTable table(memory, map_.channels);
    const double x_scale = map_.constants.x.scale;
    const double y_scale = map_.constants.y.scale;
    const double ratio = x_scale / y_scale;
    for (Index c = 0; c < map_.channels; ++c) {
      const double gain = gamma_(frame.x[3], c) * ratio / std::sqrt(variance_(frame.x[2], c) + epsilon_);
      table.set(c, {mean_(frame.x[1], c) / x_scale, gain, beta_(frame.x[4], c) / y_scale});
    }
    table.finish(map_.storage, map_.constants.x);
  }

  void run(const Frame& frame) const { map_.run(frame.y, frame.x[0], frame.table, frame.threads); }

 private:
  AffineMap map_;
  Coefficients mean_;
  Coefficients variance_;
  Coefficients gamma_;
  Coefficients beta_;
  float epsilon_;
};

inline Index batch_norm_scratch_bytes(const Call& call) {
  return AffineTable::bytes(image_extents(call.layout, call.y.shape()).c);
}

template <DataType D>
void bind_batch_norm(const BatchNormParams& params, const Call& call, Emit emit) {
  emit(Bound(BoundBatchNorm(affine_kernels<D>, params, call), batch_norm_scratch_bytes(call)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA
