// What the runtime hands to a backend: buffers, views of them, and a list of operations.
//
// A program describes ONE sample. A backend runs it for each sample of a batch, so a model exported for
// batch 1 runs at any batch. A program holds no addresses: the backend knows which tensors it fuses away and
// which operations it runs side by side, so it places the buffers in its arena.
//
// Every operation reads real numbers and writes real numbers. A load from an `i8` view is `dequantise`, and a
// store is `quantise` (hal/portable/numerics.h); `f16` rounds to nearest even. Any operation may therefore
// mix types and take any strides. Indices are stored as `f32`. No operation's output overlaps its inputs.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "hal/program/operations/attention.h"
#include "hal/program/operations/binary.h"
#include "hal/program/operations/conv.h"
#include "hal/program/operations/copy.h"
#include "hal/program/operations/deconv.h"
#include "hal/program/operations/deformable_attention.h"
#include "hal/program/operations/detect.h"
#include "hal/program/operations/gather.h"
#include "hal/program/operations/grid_sample.h"
#include "hal/program/operations/layer_norm.h"
#include "hal/program/operations/lrn.h"
#include "hal/program/operations/matmul.h"
#include "hal/program/operations/pool.h"
#include "hal/program/operations/pool_gradient.h"
#include "hal/program/operations/preprocess.h"
#include "hal/program/operations/reduce.h"
#include "hal/program/operations/resize.h"
#include "hal/program/operations/softmax.h"
#include "hal/program/operations/top_k.h"
#include "hal/program/operations/unary.h"

namespace saccade::hal {

/// Each kind of operation is one file of operations/, and one entry here. Besides its attributes it has
/// these, and does not compile without them:
///
///     name()               the start of its kernels' names, such as "pool_i8"
///     inputs(), outputs()  every view that it reads, and that it writes
///     cost()               its multiplies and weights
///     check()              throws InputError unless kernels can trust its attributes and shapes
///     bind(binder)         its portable kernel, for all but Preprocess and Detect, which backends run
///     themselves
struct Operation {
  std::string name;  ///< The model's own name for the layer.
  std::variant<Preprocess, Conv, Deconv, Pool, Resize, Copy, Unary, Binary, Reduce, Softmax, MatMul, Gather,
               TopK, LocalResponseNorm, GridSample, LayerNorm, Attention, DeformableAttention, PoolGradient,
               Detect>
      op;
};

/// `Preprocess`, if present, is first, and `Detect` last.
struct Program {
  std::vector<Buffer> buffers;
  std::vector<Operation> operations;
};

/// An image view in the layout of the fast kernels, at the start of a new buffer.
View add_image(Program& program, Type type, std::int64_t channels, std::int64_t height, std::int64_t width);

/// The views that an operation reads, and those that it writes.
Views inputs_of(const Operation& operation);
Views outputs_of(const Operation& operation);

/// Throws InputError, naming the operation, unless every view lies inside its buffer, shapes and weights
/// agree, and no size can overflow: a dim, and a coordinate that a window reaches, fit in an `int`, and an
/// integer sum in 32 bits.
void validate(const Program& program);

}  // namespace saccade::hal
