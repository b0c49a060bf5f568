// Every way in which a weighted operator can be asked for one of its kernels.
#pragma once

#include <string_view>
#include <vector>

#include "nnkern/core/data_type.hpp"
#include "nnkern/core/kernel_request.hpp"

namespace nnkern::test {

/// For the operator of that name. Many are refused on any one CPU, and several may give the same kernel.
inline std::vector<detail::KernelRequest> all_requests(DataType type, std::string_view op) {
  using enum detail::ConvAlgorithm;
  using detail::ByteMultiply;
  using detail::Pipeline;
  std::vector algorithms{Direct};
  if (op == "conv2d") algorithms = {Direct, Winograd, Sliding, MergedPixels, FlatRows};
  if (op == "depthwise_conv2d") algorithms = {Direct, Sliding, FlatRows};
  std::vector multiplies{ByteMultiply::Fastest};
  if (element_size(type) == 1)
    multiplies = {ByteMultiply::Widened, ByteMultiply::Pairs, ByteMultiply::Dot, ByteMultiply::Matrix};
  std::vector<detail::KernelRequest> all;
  for (const detail::ConvAlgorithm algorithm : algorithms) {
    for (const ByteMultiply multiply : multiplies) {
      for (const Pipeline pipeline : {Pipeline::OutOfOrder, Pipeline::A53, Pipeline::A55})
        all.emplace_back(algorithm, multiply, pipeline);
    }
  }
  return all;
}

}  // namespace nnkern::test
