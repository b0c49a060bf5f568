"""The guards that check_guards.py removes, one at a time."""

from dataclasses import dataclass


@dataclass
class Guard:
    name: str
    file: str
    code: str  # as the file has it, with the guarding expression between « and »
    without: str  # what takes that expression's place
    test: str  # how the test's name starts
    needs_arm: bool = False  # then it runs under qemu as a Cortex-A76


FILTER = "kernels/gemm/packed_weights.hpp"
PACKING = "kernels/gemm/packing.hpp"
SOURCE = "kernels/gemm/weights_source.hpp"
WINOGRAD = "kernels/conv/winograd.hpp"
SQUARES = "kernels/conv/winograd_guard.hpp"
FULL_RANGE = "full-range sums pass 32 bits"
LARGE_BIAS = "a bias at the end of its range"
LOWEST = "products of -128 and -128"
SHIFTED = "sums on both sides of the bounds"
OUTLIER = "a huge\\, infinite or NaN input"
FLAT = "equal windows in a flat image"
TINY_TERMS = "terms that are each too small"
SCALES = "Winograd's guard holds at any scale"

INTEGERS = [
    Guard("products beyond 32 bits", SOURCE, "«headroom * reach» +", "0.0", FULL_RANGE),
    Guard(
        "a bias beyond 32 bits",
        SOURCE,
        "«std::abs(static_cast<double>(bias_at<Index>(o)))»",
        "0.0",
        LARGE_BIAS,
    ),
    Guard(
        "scaled sums beyond 32 bits",
        SOURCE,
        "«std::max<double>(multiplier(o), 1)»",
        "1.0",
        "weighted sums saturate or vanish",
    ),
    Guard(
        "a bias beyond 64 bits",
        PACKING,
        "«std::clamp(source.bias_at<Index>(o), -limit, limit)»",
        "source.bias_at<Index>(o)",
        LARGE_BIAS,
    ),
    Guard(
        "the sum of a channel's weights",
        "kernels/gemm/byte_scans.hpp",
        "«std::min(count, at + (1 << 20))»",
        "count",
        "a zero point is taken out",
    ),
    Guard(
        "parts of a wide sum",
        "kernels/conv/direct_worker.hpp",
        "upper, «filter_.safe_depth»",
        "Index{1} << 40",
        FULL_RANGE,
    ),
    Guard(
        "16-bit weights in one part",
        "kernels/conv/direct_worker.hpp",
        "«filter_.depth <= filter_.safe_depth»",
        "true",
        FULL_RANGE,
    ),
    Guard(
        "wide sums in sliding windows",
        "kernels/conv/depthwise_ring.hpp",
        "(«!filter.wide || filter.limbs == 2»)",
        "true",
        LARGE_BIAS,
    ),
    Guard(
        "the sums of Winograd's larger squares",
        "kernels/conv/conv2d.hpp",
        "«source.sums_stay_below(SixIntegerPoints::sum_limit)»",
        "true",
        "Winograd's larger squares",
        needs_arm=True,
    ),
    Guard(
        "Winograd's fourfold sums",
        "kernels/conv/conv2d.hpp",
        "«!source.wide(4)»",
        "!source.wide()",
        "Winograd's method takes full-range",
        needs_arm=True,  # an x86 CPU with VNNI has no Winograd for bytes
    ),
    Guard(
        "wide sums in byte tiles",
        "kernels/gemm/kernel_set.hpp",
        "if («needs.wide») return",
        "false",
        FULL_RANGE,
        True,
    ),
    Guard(
        "merged pixels in byte tiles",
        "kernels/conv/merged_pixels.hpp",
        "«source.wide(longer)»",
        "false",
        "merged pixels on either side",
        True,
    ),
    Guard(
        "pairs of products",
        PACKING,
        "!«has_lowest_twice(to, row_channels * depth, row_channels * format().kr)»",
        "false",
        LOWEST,
        True,
    ),
    Guard(
        "pairs of depthwise products",
        "kernels/conv/depthwise_bytes.hpp",
        "«pairs_fit(filter, source, pairs->rows)»",
        "true",
        LOWEST,
        True,
    ),
    Guard("shifted sums", PACKING, "«reach < 0x1p22 - 512»", "true", SHIFTED, True),
    Guard("shifted outputs", PACKING, "«largest < 32'000»", "true", SHIFTED, True),
    Guard(
        "subtotals of halves",
        "kernels/gemm/deep_sums.hpp",
        "«depth <= most_half_products»",
        "true",
        "a deep sum in halves",
        True,
    ),
    Guard(
        "add in fixed point",
        "kernels/elementwise/arithmetic.hpp",
        "«!fits_fixed_point(std::abs(gain_a) + std::abs(gain_b), 0)»",
        "false",
        "large terms that nearly cancel",
    ),
    Guard(
        "add in doubles",
        "kernels/elementwise/arithmetic.hpp",
        "«kernels.exact_sum != nullptr»",
        "false",
        "large terms that nearly cancel",
    ),
    Guard(
        "norms in fixed point",
        "kernels/elementwise/affine.hpp",
        "«fits_fixed_point(gains_[c], shifts_[c] - product(c))»",
        "true",
        "batch_norm saturates",
    ),
    Guard(
        "16-bit sums of a small pool",
        "kernels/spatial/pool_layout.hpp",
        "«v.kernel * h.kernel <= 256»",
        "true",
        "pool2d of windows that share",
    ),
    Guard(
        "16-bit sums of a large pool",
        "kernels/spatial/pool_layout.hpp",
        "«std::max(params.window.height, params.window.width) > 128»",
        "false",
        "long sums neither wrap",
    ),
    Guard(
        "16-bit sums of a reduction",
        "kernels/reduce/reduce.hpp",
        "? «piece_blocks»\n",
        "Index{1} << 40",
        "long sums neither wrap",
    ),
    Guard(
        "16-bit sums of a band",
        "kernels/reduce/bands.hpp",
        "band_piece = «256»",
        "Index{1} << 40",
        "long sums neither wrap",
    ),
    Guard(
        "steps of a resize beyond 32 bits",
        "kernels/spatial/resize_microkernel.hpp",
        "«inputs.ratio_ <= 32»",
        "true",
        "resize saturates",
    ),
]

FLOATS = [
    Guard("subtotals", FILTER, ": «kc_for(depth)»", "0", TINY_TERMS),
    Guard("parts of depth", FILTER, "«depth > deepest_part(tiles())»", "false", TINY_TERMS),
    Guard(
        "subtotals of merged pixels",
        "kernels/conv/merged_pixels.hpp",
        ": «merged_kc(job, shape[2])»",
        "filter_.kc",
        FLAT,
    ),
    Guard(
        "compact weights are finite",
        "kernels/conv/stray_nan.hpp",
        "!«are_finite(source.weights)»",
        "true",
        "an infinite weight meets no padding",
    ),
    Guard("zeros that merge", "kernels/conv/direct_worker.hpp", "«!all_finite(checksum_)»", "false", OUTLIER),
    Guard(
        "weights times padding",
        "kernels/conv/direct_worker.hpp",
        "«filter_.non_finite» ||",
        "false",
        "a weight that is not finite",
    ),
    Guard(
        "weights times the padding of flat rows",
        "kernels/conv/flat_rows.hpp",
        "«filter.non_finite» ||",
        "false",
        "a weight that is not finite",
    ),
    Guard(
        "Winograd's subtotals",
        WINOGRAD,
        "«kc_for(filter.inputs, roundings)»",
        "0",
        "Winograd's method stays accurate",
    ),
    Guard(
        "Winograd's largest weight",
        SQUARES,
        "«filter.largest_weight() <= largest_winograd_weight»",
        "true",
        "Winograd's transforms overflow",
    ),
    Guard("Winograd's quick test", WINOGRAD, "«witnesses_are_strong(margins)»", "true", OUTLIER),
    Guard("Winograd's flat squares", WINOGRAD, "flat = «padded»", "false", FLAT),
    Guard("Winograd's spare inputs", WINOGRAD, "if («staged») fill_spare", "false", FLAT),
    Guard(
        "Winograd's weak windows", SQUARES, "«!suffices(window)»", "false", "positive terms give no negative"
    ),
    Guard(
        "Winograd's strongest pixel",
        SQUARES,
        "«suffices(all - strongest)»",
        "true",
        "Winograd's guard sees every",
    ),
    Guard(
        "Winograd's largest energy",
        SQUARES,
        "«peak <= most_energy»",
        "true",
        "Winograd's transforms overflow",
    ),
    Guard("Winograd's least energy", SQUARES, "«peak >= least_energy / 2»", "true", SCALES),
    Guard(
        "Winograd's selective outputs",
        SQUARES,
        "(«read * 2 <= static_cast<std::int32_t>(own_inputs)»)",
        "I32{}",
        "an output that reads few",
    ),
    Guard(
        "Winograd's weights of one sign",
        SQUARES,
        "(«one_sign & has_gaps»)",
        "I32{}",
        "an output that reads few",
    ),
    Guard("Winograd's importance", SQUARES, "«first_lane(share)»", "1.0F", SCALES),
    Guard(
        "blends that are not finite",
        "kernels/spatial/resize_microkernel.hpp",
        "«std::isfinite(load_float(output, y.size))»",
        "true",
        "pool2d and resize of NaN",
    ),
    Guard(
        "pieces of lrn's window",
        "kernels/spatial/lrn.hpp",
        "Index lrn_piece = «64»",
        "Index{1} << 40",
        "lrn over a long window",
    ),
]

INDICES = [
    Guard(
        "offsets beyond 32 bits",
        "kernels/copy/indexed_move.hpp",
        "«reader.reach() + walked <= INT32_MAX»",
        "true",
        "indices reach across a table",
    ),
    Guard(
        "offsets that the picks take beyond 32 bits",
        "kernels/copy/indexed_move.hpp",
        "(«std::min(batch, box.picks.extent) - 1»)",
        "Index{0}",
        "indices reach across a table",
    ),
    Guard(
        "indices that change after their check",
        "kernels/copy/index_reader.hpp",
        "«smaller(from_start, V{} + (extent - 1))»",
        "from_start",
        "an index that changes",
    ),
    Guard(
        "a tile's size beyond 64 bits",
        "spec/repeat.hpp",
        "«size_product({x[axis], params.repeats[axis]})»",
        "Index(std::uint64_t(x[axis]) * params.repeats[axis])",
        "a tile whose size overflows",
    ),
]

GUARDS = INTEGERS + FLOATS + INDICES
