// Reductions, softmax, matrix products and top-k: what attention and end-to-end heads spend their time in.
#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/plan.h"

namespace saccade::hal::cpu {
namespace {

constexpr std::int64_t kTaskElements = 4096;

/// A view as many matrices, or many rows.
struct Stack {
  Operand operand;
  Steps steps;

  /// `row_axis` may be -1, for single rows.
  Stack(const View& view, int row_axis, int column_axis, host::HostMemory& memory)
      : steps(bind_tensor(view, memory).steps) {
    operand = {view, row_axis < 0 ? Cell{} : steps.along[row_axis], steps.along[column_axis], memory};
  }

  Matrix at(int sample, const Position& position) const { return operand.at(sample, steps.cell(position)); }
};

/// Counts through `dims` in their own order of axes.
std::pair<Walk, std::int64_t> walk_of(const std::vector<std::int64_t>& dims) {
  Walk walk{static_cast<int>(dims.size()), {}};
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < dims.size(); ++axis)
    count *= walk.dims[axis] = static_cast<std::uint32_t>(dims[axis]);
  return {walk, count};
}

/// Each task packs one panel of B as if it were weights, and multiplies a block of A's rows by it.
class MatrixProduct {
 public:
  MatrixProduct(const MatMul& op, const Kernels& kernels, const host::Context& context)
      : kernels_(kernels),
        memory_(context.memory),
        pool_(context.pool),
        row_axis_(static_cast<int>(op.output.dims.size()) - 2),
        a_(op.a, row_axis_, row_axis_ + 1, memory_),
        b_(op.b, row_axis_, row_axis_ + 1, memory_),
        output_(op.output, row_axis_, row_axis_ + 1, memory_),
        rows_(static_cast<int>(op.output.dims[row_axis_])),
        columns_(static_cast<int>(op.output.dims.back())),
        length_(static_cast<int>(op.a.dims.back())),
        vectors_(std::min(kernels.floats.most_vectors, (columns_ - 1) / kernels.lanes + 1)),
        width_(vectors_ * kernels.lanes) {
    std::vector<std::int64_t> tasks = op.output.dims;
    tasks[row_axis_] = (rows_ - 1) / kBlockRows + 1;
    tasks.back() = (columns_ - 1) / width_ + 1;
    std::tie(tasks_, count_) = walk_of(tasks);
    memory_.reserve_scratch(sizeof(float) * ((1 + length_ + kTilePixels) * width_ + kTilePixels * length_));
  }

  void operator()(host::Sample& sample) const {
    pool_.run(count_,
              [&](std::int64_t task, int thread) { run_task(sample.index, tasks_.locate(task), thread); });
  }

 private:
  static constexpr int kBlockRows = 8 * kTilePixels;

  void convert(const Matrix& from, const Matrix& to, int rows, int columns) const {
    kernels_.map({Map::Op::first, from, {}, to}, {0, rows, 0, columns});
  }

  void run_task(int sample, Position p, int thread) const {
    const FlushDenormals flush(true);
    const int first_row = p.at[row_axis_] * kBlockRows, first_column = p.at[row_axis_ + 1] * width_;
    const auto cell = [&](const Stack& stack, int row, int column) {
      p.at[row_axis_] = row;
      p.at[row_axis_ + 1] = column;
      return stack.at(sample, p);
    };
    float* weights = static_cast<float*>(memory_.scratch(thread));
    float* sums = weights + std::int64_t{1 + length_} * width_;
    float* staged = sums + std::int64_t{kTilePixels} * width_;
    const int columns = std::min(width_, columns_ - first_column),
              end = std::min(rows_ - first_row, kBlockRows) + first_row;
    convert(cell(b_, 0, first_column), dense_matrix(weights + width_, width_), length_, columns);
    for (int row = first_row; row < end; row += kTilePixels) {
      const int count = std::min(kTilePixels, end - row);
      Matrix a = cell(a_, row, 0);
      if (a.codes || a.column != 4 || std::abs(a.row) > 1 << 24) {
        convert(a, dense_matrix(staged, length_), count, length_);
        a = dense_matrix(staged, length_);
      }
      std::int32_t starts[kTilePixels];
      for (int i = 0; i < kTilePixels; ++i)
        starts[i] = static_cast<std::int32_t>(std::min(i, count - 1) * a.row);
      const std::int32_t run = 0;
      kernels_.floats.by_vectors[vectors_ - 1](
          {a.data, starts, count, &run, 1, length_, reinterpret_cast<char*>(weights), sums});
      convert(dense_matrix(sums, width_), cell(output_, row, first_column), count, columns);
    }
  }

  Kernels kernels_;
  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  int row_axis_;
  Stack a_, b_, output_;
  int rows_, columns_, length_, vectors_, width_;
  Walk tasks_{};
  std::int64_t count_ = 0;
};

/// Reduces one axis, or several that merge into one. Its rows are that axis, and its columns the output's
/// first.
class Reducer {
 public:
  Reducer(const Reduce& op, const ReduceKernel& bound, const Kernels& kernels, const host::Context& context)
      : kernels_(kernels),
        pool_(context.pool),
        bound_(bound),
        tasks_(bound.walk),
        input_(op.input, bound.reduced_steps.along[0], bound.input.steps.along[0], context.memory),
        output_(op.output, {}, bound.output.steps.along[0], context.memory) {
    tasks_.dims[0] = (tasks_.dims[0] - 1) / kColumns + 1;
    for (int axis = 0; axis < tasks_.rank; ++axis) count_ *= tasks_.dims[axis];
  }

  void operator()(host::Sample& sample) const {
    pool_.run_ranges(count_, kTaskElements / bound_.count,
                     [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
                       for (std::int64_t task = begin; task < end; ++task)
                         run_task(sample.index, tasks_.locate(task));
                     });
  }

 private:
  static constexpr int kColumns = 128, kRows = 32;

  void run_task(int sample, Position p) const {
    p.at[0] *= kColumns;
    const int columns = std::min<int>(kColumns, static_cast<int>(bound_.walk.dims[0]) - p.at[0]);
    const bool mean = bound_.kind == ReduceKind::mean;
    float totals[kColumns];
    std::fill_n(totals, kColumns, bound_.kind == ReduceKind::max ? -INFINITY : 0.F);
    const Matrix input = input_.at(sample, bound_.input.cell(p));
    for (std::int64_t row = 0; row < bound_.count; row += kRows) {
      const auto rows = static_cast<int>(std::min<std::int64_t>(kRows, bound_.count - row));
      kernels_.fold(input, {row, rows, 0, columns}, mean ? ReduceKind::sum : bound_.kind, totals);
    }
    for (int i = 0; i < columns && mean; ++i) totals[i] /= static_cast<float>(bound_.count);
    kernels_.map(
        {Map::Op::first, dense_matrix(totals, kColumns), {}, output_.at(sample, bound_.output.cell(p))},
        {0, 1, 0, columns});
  }

  Kernels kernels_;
  host::ThreadPool& pool_;
  ReduceKernel bound_;
  Walk tasks_;
  Operand input_, output_;
  std::int64_t count_ = 1;
};

struct Ranked {
  float merit;
  int index;
  bool operator<(const Ranked& other) const {
    return merit > other.merit || (merit == other.merit && index < other.index);
  }
};

}  // namespace

Plan plan(const Reduce& op, const Kernels& kernels, const host::Context& context) {
  if (op.kind == ReduceKind::min || op.kind == ReduceKind::arg_max || op.kind == ReduceKind::arg_min)
    return {};
  if (op.input.type == Type::f16 || op.output.type == Type::f16 || element_count(op.input) == 0) return {};
  const auto bound = std::get<ReduceKernel>(hal::bind({"", op}, context.memory).kernel);
  if (bound.walk.rank == 0 || bound.reduced.rank != 1 || bound.reduced_steps.along[0].channel != 0) return {};
  return host::Launch{Reducer(op, bound, kernels, context), "vector", ""};
}

Plan plan(const Softmax& op, const Kernels& kernels, const host::Context& context) {
  if (op.input.type == Type::f16 || op.output.type == Type::f16 || element_count(op.input) == 0) return {};
  std::vector<std::int64_t> dims = op.input.dims;
  const int length = static_cast<int>(std::exchange(dims[op.axis], 1));
  context.memory.reserve_scratch(sizeof(float) * (length + 4 * kMaxLanes));
  const auto run = [&pool = context.pool, &memory = context.memory, kernels, length, rows = walk_of(dims),
                    input = Stack(op.input, -1, op.axis, context.memory),
                    output = Stack(op.output, -1, op.axis, context.memory)](host::Sample& sample) {
    pool.run_ranges(
        rows.second, kTaskElements / length, [&](std::int64_t begin, std::int64_t end, int thread) {
          auto* values = static_cast<float*>(memory.scratch(thread));
          for (std::int64_t row = begin; row < end; ++row) {
            const Position p = rows.first.locate(row);
            kernels.map({Map::Op::first, input.at(sample.index, p), {}, dense_matrix(values, length)},
                        {0, 1, 0, length});
            kernels.softmax(values, length);
            kernels.map({Map::Op::first, dense_matrix(values, length), {}, output.at(sample.index, p)},
                        {0, 1, 0, length});
          }
        });
  };
  return host::Launch{run, "vector", ""};
}

Plan plan(const MatMul& op, const Kernels& kernels, const host::Context& context) {
  constexpr std::int64_t kMostLength = 1 << 20;
  for (const View* view : {&op.a, &op.b, &op.output}) {
    const bool scale_each_row =
        view->dims.size() == 3 && (view->scale.size() > 1 || view->zero_point.size() > 1);
    if (view->type == Type::f16 || element_count(*view) == 0 || scale_each_row) return {};
  }
  if (op.a.dims.back() > kMostLength) return {};
  return host::Launch{MatrixProduct(op, kernels, context), "panels", kernels.floats.instruction};
}

Plan plan(const TopK& op, const Kernels& /*kernels*/, const host::Context& context) {
  if (element_count(op.output) == 0) return {};
  std::vector<std::int64_t> dims = op.input.dims;
  const int length = static_cast<int>(std::exchange(dims[op.axis], 1));
  context.memory.reserve_scratch(sizeof(Ranked) * length);
  const auto run = [&pool = context.pool, &memory = context.memory, length, rows = walk_of(dims),
                    axis = op.axis, largest = op.largest, keep = static_cast<int>(op.output.dims[op.axis]),
                    input = bind_tensor(op.input, context.memory),
                    output = bind_tensor(op.output, context.memory),
                    indices = bind_tensor(op.indices, context.memory)](host::Sample& sample) {
    pool.run_ranges(rows.second, kTaskElements / length,
                    [&](std::int64_t begin, std::int64_t end, int thread) {
                      auto* ranked = static_cast<Ranked*>(memory.scratch(thread));
                      for (std::int64_t row = begin; row < end; ++row) {
                        const Position p = rows.first.locate(row);
                        const auto cell = [&](const Tensor& tensor, int i) {
                          return advance(tensor.cell(p), tensor.steps.along[axis], i);
                        };
                        for (int i = 0; i < length; ++i)
                          ranked[i] = {top_k_merit(input.load(sample.index, cell(input, i)), largest), i};
                        std::partial_sort(ranked, ranked + keep, ranked + length);
                        for (int i = 0; i < keep; ++i) {
                          output.store(sample.index, cell(output, i),
                                       input.load(sample.index, cell(input, ranked[i].index)));
                          indices.store(sample.index, cell(indices, i), static_cast<float>(ranked[i].index));
                        }
                      }
                    });
  };
  return host::Launch{run, "heap", ""};
}

}  // namespace saccade::hal::cpu
