// Layers joined into networks. Including this instantiates no kernel; adding a layer does.
#pragma once

#include "nnkern/core/tensor.hpp"
#include "nnkern/graph/graph.hpp"
