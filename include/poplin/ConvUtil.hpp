// Programs include this for getGradientParams.

#pragma once

#include "poplin/Convolution.hpp"
