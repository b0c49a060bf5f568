// Every operator, the quantisation helpers and the thread pool.
#pragma once

#include "nnkern/core/tensor.hpp"
#include "nnkern/ops/all.hpp"
#include "nnkern/quant/calibrate.hpp"
#include "nnkern/quant/rounding.hpp"
#include "nnkern/quant/weights.hpp"
#include "nnkern/thread_pool.hpp"
#include "nnkern/version.hpp"
