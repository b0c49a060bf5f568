// Every operator, and the list of their descriptors.
#pragma once

#include <tuple>

#include "nnkern/ops/activation.hpp"
#include "nnkern/ops/arg_max.hpp"
#include "nnkern/ops/arithmetic.hpp"
#include "nnkern/ops/batch_matmul.hpp"
#include "nnkern/ops/batch_norm.hpp"
#include "nnkern/ops/batch_to_space.hpp"
#include "nnkern/ops/broadcast_to.hpp"
#include "nnkern/ops/cast.hpp"
#include "nnkern/ops/compare.hpp"
#include "nnkern/ops/concat.hpp"
#include "nnkern/ops/conv2d.hpp"
#include "nnkern/ops/convert.hpp"
#include "nnkern/ops/copy.hpp"
#include "nnkern/ops/depth_to_space.hpp"
#include "nnkern/ops/depthwise_conv2d.hpp"
#include "nnkern/ops/fully_connected.hpp"
#include "nnkern/ops/gather.hpp"
#include "nnkern/ops/gru.hpp"
#include "nnkern/ops/instance_norm.hpp"
#include "nnkern/ops/joined.hpp"
#include "nnkern/ops/l2_norm.hpp"
#include "nnkern/ops/layer_norm.hpp"
#include "nnkern/ops/logical.hpp"
#include "nnkern/ops/lrn.hpp"
#include "nnkern/ops/lstm.hpp"
#include "nnkern/ops/non_max_suppression.hpp"
#include "nnkern/ops/pad.hpp"
#include "nnkern/ops/permute.hpp"
#include "nnkern/ops/pool2d.hpp"
#include "nnkern/ops/prelu.hpp"
#include "nnkern/ops/reduce.hpp"
#include "nnkern/ops/reshape.hpp"
#include "nnkern/ops/resize.hpp"
#include "nnkern/ops/scatter_nd.hpp"
#include "nnkern/ops/softmax.hpp"
#include "nnkern/ops/space_to_batch.hpp"
#include "nnkern/ops/space_to_depth.hpp"
#include "nnkern/ops/split.hpp"
#include "nnkern/ops/strided_slice.hpp"
#include "nnkern/ops/tile.hpp"
#include "nnkern/ops/top_k.hpp"
#include "nnkern/ops/transpose_conv2d.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <std::size_t... Function>
std::tuple<ArithmeticOp<static_cast<Arithmetic>(Function)>...> arithmetic_operators(
    std::index_sequence<Function...>);

/// `nnkern::compiled` holds these, and the tests and the benchmark find them here by name.
using AllOperators = decltype(std::tuple_cat(
    arithmetic_operators(std::make_index_sequence<arithmetic_names.size()>()),
    std::tuple<GatherOp, GatherElementsOp, GatherNdOp, ScatterNdOp, TileOp, BroadcastToOp>(),
    std::tuple<LogicalOp, LogicalNotOp, SelectOp, CastOp>(),
    std::tuple<ActivationOp, CompareOp, PreluOp, ConvertOp, BatchNormOp, InstanceNormOp, LayerNormOp,
               L2NormOp, LrnOp, SoftmaxOp<false>, SoftmaxOp<true>, Conv2dOp, DepthwiseConv2dOp,
               TransposeConv2dOp, FullyConnectedOp, BatchMatmulOp, LstmOp, LstmCellOp, GruOp, Pool2dOp,
               ResizeOp, ReduceOp, ArgMaxOp, ArgMinOp, TopKOp, NonMaxSuppressionOp, ReshapeOp, PermuteOp,
               StridedSliceOp, PadOp, ConcatOp, SplitPartOp, BatchToSpaceOp, SpaceToBatchOp, DepthToSpaceOp,
               SpaceToDepthOp, CopyOp, JoinedOp>()));

}  // namespace nnkern::detail::inline NNKERN_ISA
