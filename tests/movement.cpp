// Data movement against its references, in every type that it moves.
#include "support/subjects.hpp"
#include "support/trial.hpp"

namespace movement_tests {
using namespace nnkern;
using namespace nnkern::test;

Indices shuffled_axes(Trial& trial, int rank) {
  Indices order;
  for (int i = 0; i < rank; ++i) {
    order.push_back(i);
    std::swap(order[i], order[trial.between(0, i)]);
  }
  return order;
}

NNKERN_TYPED_TEST(MovedTypes, "reshape", "[reshape]") {
  for (int i = 0; i < 25; ++i) {
    const Shape from = trial.shape();
    Shape to;
    for (const Index axis : shuffled_axes(trial, from.size())) {
      if (to.empty() || trial.one_in(2)) to.push_back(1);
      to[to.size() - 1] *= from[axis];
    }
    if (!to.empty() && trial.one_in(2)) to[trial.between(0, to.size() - 1)] = -1;
    trial.check(subject::reshape({to}), {trial.values(from)});
  }
  trial.check(subject::reshape({{35, 121}}), {trial.values({77, 55})});
  trial.check(subject::reshape({{0, 7}}), {trial.values({3, 0})});
}

NNKERN_TYPED_TEST(MovedTypes, "permute", "[permute]") {
  for (const Index edge : edges) {
    trial.check(subject::permute({{1, 0}}), {trial.values({edge, trial.edge(65)})});
    trial.check(subject::permute({{0, 2, 1}}), {trial.values({2, trial.edge(17), edge})});
  }
  for (int i = 0; i < 25; ++i) {
    const Shape shape = trial.shape();
    const PermuteParams params{shuffled_axes(trial, shape.size())};
    trial.check(subject::permute(params), {trial.values(shape)});
  }
  for (const Shape& shape : {Shape{131, 133}, {3, 2100}, {2100, 3}, {2, 777}, {777, 4}, {0, 3}}) {
    trial.check(subject::permute({{-1, 0}}), {trial.values(shape)});
  }
}

NNKERN_TYPED_TEST(MovedTypes, "split", "[split]") {
  for (int i = 0; i < 15; ++i) {
    Shape shape = trial.shape(1, 5);
    SplitParams params{.axis = trial.axis(shape)};
    Index& extent = shape[(params.axis + shape.size()) % shape.size()];
    extent = 0;
    for (Index part = trial.between(1, 4); part > 0; --part) {
      extent += params.sizes.emplace_back(trial.one_in(6) ? 0 : trial.edge(9));
    }
    const Sample x = trial.values(shape);
    for (Index part = 0; part < std::ssize(params.sizes); ++part)
      trial.check(subject::split(params, part), {x});
  }
}

NNKERN_TYPED_TEST(MovedTypes, "concat copies or requantises each part", "[concat]") {
  for (int i = 0; i < 30; ++i) {
    Shape shape = trial.shape(1, 5);
    const ConcatParams params{trial.axis(shape)};
    const Quantization output = trial.quantization(trial.type());
    const bool mixed = trial.one_in(2);
    std::vector<Sample> parts;
    for (Index part = trial.between(1, 5); part > 0; --part) {
      shape[(params.axis + shape.size()) % shape.size()] = trial.one_in(6) ? 0 : trial.edge(9);
      const Quantization q = mixed && trial.one_in(2) ? trial.quantization(trial.type(), {-3, 5}) : output;
      parts.push_back(trial.values(trial.type(), shape, q));
    }
    trial.check(subject::concat(params), parts, {.output = output});
  }
}

NNKERN_TYPED_TEST(MovedTypes, "strided_slice", "[strided_slice]") {
  for (int i = 0; i < 50; ++i) {
    const Shape shape = trial.shape(0, 5);
    StridedSliceParams params;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Index extent = shape[axis];
      const auto stride = trial.pick<Index>({1, 1, 1, 2, 3, -1, -1, -2, INT64_MAX, -INT64_MAX});
      const bool shrinks = trial.one_in(8);
      // Mostly a range that is not empty, whose ends may be counted backwards or lie outside.
      Index first = trial.between(0, (extent - 1) / 2);
      Index last = trial.between(extent / 2, extent - 1);
      if ((stride < 0) != trial.one_in(20)) std::swap(first, last);
      params.begin.push_back(first - (trial.one_in(3) ? extent : 0));
      params.end.push_back(stride > 0 ? last + trial.pick<Index>({1, 1, 1000}) : last - 1 - extent);
      params.stride.push_back(stride);
      params.begin_mask |= (trial.one_in(5) ? 1U : 0U) << axis;
      params.end_mask |= (trial.one_in(5) ? 1U : 0U) << axis;
      params.shrink_mask |= (shrinks ? 1U : 0U) << axis;
    }
    trial.check(subject::strided_slice(params), {trial.values(shape)});
  }
  const Sample x = trial.values({3, 300});
  for (const Index stride : {2, 3, 4, -1, -2}) {
    trial.check(subject::strided_slice({{0, 0}, {0, 0}, {1, stride}, 3, 3}), {x});
  }
  trial.check(subject::strided_slice({.begin = {-1000, 7}, .end = {2, -9}}), {x});
}

NNKERN_TYPED_TEST(MovedTypes, "pad", "[pad]") {
  for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Symmetric, PadMode::Edge}) {
    for (int i = 0; i < 14; ++i) {
      const Shape shape = trial.shape(0, i < 12 ? 4 : 6);
      PadParams params{.mode = mode, .value = trial.pick({0.0, 1.0, -2.5, 1e30})};
      for (const Index extent : shape) {
        const Index most = mode == PadMode::Reflect ? extent - 1 : mode == PadMode::Symmetric ? extent : 3;
        for (Indices* side : {&params.before, &params.after}) {
          side->push_back(
              trial.one_in(2) ? 0 : trial.between(0, std::min<Index>(most, shape.size() > 2 ? 2 : 40)));
        }
      }
      trial.check(subject::pad(params), {trial.values(shape)});
    }
    trial.check(subject::pad({{0, 1, 2, 0}, {0, 2, 1, 0}, mode}), {trial.values({1, 20, 21, 3})});
    trial.check(subject::pad({{35}, {69}, mode}), {trial.values({70})});
    trial.check(subject::pad({{0, 1}, {0, 1}, mode}), {trial.values({0, 3})});
  }
  trial.check(subject::pad({.before = {1, 1}, .after = {2, 0}, .value = 1}), {trial.values({0, 3})});
}

NNKERN_IMAGE_TEST(MovedTypes, "batch_to_space and space_to_batch", "[batch_to_space][space_to_batch]") {
  for (int i = 0; i < 16; ++i) {
    const Size2d block = trial.size2d(1, 3);
    const Padding margin = trial.padding(i % 2 == 0 ? 0 : 3);
    const Image small{i == 0 ? 0 : trial.between(1, 2), trial.edge(i % 4 < 2 ? 3 : 17),
                      (margin.top + margin.bottom) / block.height + trial.between(1, 3),
                      (margin.left + margin.right) / block.width + trial.edge(i % 4 < 2 ? 33 : 4)};
    trial.check(subject::batch_to_space({block, margin}),
                {trial.image({small.n * block.height * block.width, small.c, small.h, small.w})});
    trial.check(subject::space_to_batch({block, margin}),
                {trial.image({small.n, small.c, small.h * block.height - margin.top - margin.bottom,
                              small.w * block.width - margin.left - margin.right})});
  }
}

NNKERN_IMAGE_TEST(MovedTypes, "depth_to_space and space_to_depth", "[depth_to_space][space_to_depth]") {
  for (int i = 0; i < 12; ++i) {
    const Index block = 1 + i % 4;
    const bool wide = trial.one_in(2);
    const Image size{i == 0 ? 0 : trial.between(1, 2), trial.edge(wide ? 3 : 17), trial.between(1, 3),
                     trial.edge(wide ? 33 : 3)};
    const Sample deep = trial.image({size.n, size.c * block * block, size.h, size.w});
    for (const DepthMode mode : {DepthMode::Dcr, DepthMode::Crd}) {
      trial.check(subject::depth_to_space({block, mode}), {deep});
    }
    trial.check(subject::space_to_depth({block}),
                {trial.image({size.n, size.c, size.h * block, size.w * block})});
  }
}

/// Both sides of each length at which a kernel takes wider steps, for every element size.
constexpr std::array<Index, 17> short_rows = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65};

NNKERN_TYPED_TEST(MovedTypes, "short rows are woven, sampled, copied and filled",
                  "[permute][strided_slice][pad]") {
  for (const Index length : short_rows) {
    for (const Index ways : {2, 3, 4}) {
      trial.check(subject::permute({{1, 0, 3, 2}}), {trial.values({2, 3, length, ways})});
      trial.check(subject::permute({{1, 0, 3, 2}}), {trial.values({2, 3, ways, length})});
      // The last value taken is the last of x, which ends at a guard page.
      trial.check(subject::strided_slice({{0, 0, 0}, {0, 0, 0}, {1, 2, ways}, 7, 7}),
                  {trial.values({2, 3, (length - 1) * ways + 1})});
    }
    trial.check(subject::permute({{0, 2, 1, 3}}), {trial.values({2, trial.between(2, 4), length, 2})});
    trial.check(subject::pad({{0, 1, length}, {0, 0, 2}, PadMode::Constant, 1}),
                {trial.values({2, 3, length})});
  }
}

NNKERN_TYPED_TEST(MovedTypes, "movement that is large enough for threads",
                  "[permute][strided_slice][split]") {
  const Index scale = 8 / element_size(trial.type());
  trial.check(subject::permute({{1, 0}}), {trial.values({2, 62001 * scale})});
  trial.check(subject::permute({{0, 2, 1}}), {trial.values({901 * scale, 35, 4})});
  trial.check(subject::permute({{0, 2, 1, 3}}), {trial.values({2, 1801 * scale, 7, 5})});
  trial.check(subject::strided_slice({{0}, {0}, {2}, 1, 1}), {trial.values({250000 * scale + 1})});
  trial.check(subject::split({{70, 3, 65}, 1}, trial.pick<Index>({0, 2})),
              {trial.values({1001 * scale, 138})});
}

}  // namespace movement_tests
