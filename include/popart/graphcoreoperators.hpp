// The operators of ai.graphcore, for Builder::customOp and for comparing with an Op's opid.

#pragma once

#include "popart/operatoridentifier.hpp"

namespace popart::Onnx::CustomOperators {

inline const OperatorIdentifier Atan2_1{Domain::ai_graphcore, "Atan2"};
inline const OperatorIdentifier BatchNormalization_1{Domain::ai_graphcore, "BatchNormalization"};
inline const OperatorIdentifier Call_1{Domain::ai_graphcore, "Call"};
inline const OperatorIdentifier Ctc{Domain::ai_graphcore, "Ctc"};
inline const OperatorIdentifier Detach_1{Domain::ai_graphcore, "Detach"};
inline const OperatorIdentifier DynamicAdd_1{Domain::ai_graphcore, "DynamicAdd"};
inline const OperatorIdentifier DynamicSlice_1{Domain::ai_graphcore, "DynamicSlice"};
inline const OperatorIdentifier DynamicUpdate_1{Domain::ai_graphcore, "DynamicUpdate"};
inline const OperatorIdentifier DynamicZero_1{Domain::ai_graphcore, "DynamicZero"};
inline const OperatorIdentifier Expm1_1{Domain::ai_graphcore, "Expm1"};
inline const OperatorIdentifier Gelu_1{Domain::ai_graphcore, "Gelu"};
inline const OperatorIdentifier GeluErf_1{Domain::ai_graphcore, "GeluErf"};
inline const OperatorIdentifier GroupNormalization_1{Domain::ai_graphcore, "GroupNormalization"};
inline const OperatorIdentifier IdentityLoss{Domain::ai_graphcore, "IdentityLoss"};
inline const OperatorIdentifier Init_1{Domain::ai_graphcore, "Init"};
inline const OperatorIdentifier L1{Domain::ai_graphcore, "L1"};
inline const OperatorIdentifier Log1p_1{Domain::ai_graphcore, "Log1p"};
inline const OperatorIdentifier Nll{Domain::ai_graphcore, "Nll"};
inline const OperatorIdentifier Nop_1{Domain::ai_graphcore, "Nop"};
inline const OperatorIdentifier PrintTensor_1{Domain::ai_graphcore, "PrintTensor"};
inline const OperatorIdentifier RemoteLoad{Domain::ai_graphcore, "RemoteLoad"};
inline const OperatorIdentifier RemoteStore{Domain::ai_graphcore, "RemoteStore"};
inline const OperatorIdentifier Scale_1{Domain::ai_graphcore, "Scale"};
inline const OperatorIdentifier ScaledAdd{Domain::ai_graphcore, "ScaledAdd"};
inline const OperatorIdentifier ScatterReduce{Domain::ai_graphcore, "ScatterReduce"};
inline const OperatorIdentifier Subsample_1{Domain::ai_graphcore, "Subsample"};
inline const OperatorIdentifier Swish{Domain::ai_graphcore, "Swish"};

}  // namespace popart::Onnx::CustomOperators
