// Graphcore's tests reach this private header as "../lib/popops/ExprOpUtil.hpp".

#pragma once

#include <popops/ExprOp.hpp>
