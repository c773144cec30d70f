// Lowers a graph to the program that a backend compiles: it chooses each value's type and its place in a
// buffer.
#pragma once

#include <string>
#include <vector>

#include "hal/program/program.h"
#include "runtime/graph/model.h"

namespace saccade::plan {

struct PlanOptions {
  bool int8 = true;         ///< False stores quantised values, and multiplies them, in floating point.
  bool fp16 = false;        ///< The type of floating-point values. Heads and indices are FP32 regardless.
  bool from_frames = true;  ///< Begin with `Preprocess`. Otherwise the caller writes the inputs.
  bool detect = true;       ///< End with `Detect`. Otherwise the caller reads the outputs.
  std::vector<ValueId> beside_detections;  ///< With `detect`: outputs that the caller reads all the same.
  /// The device, and not the caller, turns inputs and outputs of few channels from and to row-major order.
  bool row_major_pictures = false;
};

struct Plan {
  hal::Program program;
  /// Where the graph's inputs and outputs are, as FP32 in external buffers. With `Preprocess` there are no
  /// inputs, and with `Detect` the outputs are `beside_detections`.
  std::vector<hal::View> inputs, outputs;
  /// For each operation, the first output of the node that it serves; kNoValue before and after the graph.
  std::vector<ValueId> origins;
};

/// Throws InputError for `detect` without a head, and for `from_frames` without an input for pictures.
/// A model without weights is planned with zeros, which is enough to learn its kernels and memory.
Plan plan_model(const Model& model, const PlanOptions& options);

/// Throws InputError unless the model has one input, of 1 or 3 channels.
void require_picture_input(const Model& model);

/// Throws InputError, with the model's own reason, unless it has a head.
void require_head(const Model& model);

/// "fp32", "fp16", "int8" or "1bit": what an operation computes in.
std::string precision_of(const hal::Operation& operation);
/// That of most multiplies.
std::string precision_of(const hal::Program& program);

}  // namespace saccade::plan
