// The names under which a Builder stores its annotations in an ONNX model.

#pragma once

namespace popart {

// Attributes of a node.
inline constexpr const char* sVirtualGraphAttribute = "__ipu_number";
inline constexpr const char* sPipelineStageAttribute = "__pipeline_stage";
inline constexpr const char* sExecutionPhaseAttribute = "__execution_phase";
inline constexpr const char* sRecomputeOutputAttribute = "__recompute_output_in_backward_pass";

// Attributes that are hints for an IPU.
inline constexpr const char* sPartialsTypeAttribute = "__partials_type";
inline constexpr const char* sAvailMemAttribute = "__available_memory";
inline constexpr const char* sSerializeMatMulModeAttribute = "__serialize_matmul_mode";
inline constexpr const char* sSerializeMatMulFactorAttribute = "__serialize_matmul_factor";
inline constexpr const char* sSerializeMatMulPrecisionAttribute = "__serialize_matmul_precision";
inline constexpr const char* sInplaceOpNames = "__inplace_op_names";
inline constexpr const char* sInplaceOpPriorities = "__inplace_op_priorities";
inline constexpr const char* sExcludePatternsAttribute = "__exclude_patterns";
inline constexpr const char* sSchedulePriority = "__schedule_priority";

// Keys of the model's metadata, each followed by "/" and the id of an input.
inline constexpr const char* sReplicatedStreamMode = "__replicated_stream_mode";
inline constexpr const char* sTileSetAttribute = "__tile_set";
inline constexpr const char* sExchangeStrategyAttribute = "__exchange_strategy";

}  // namespace popart
