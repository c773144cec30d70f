// Copies and elementwise operations of any rank, as matrices cut from the portable kernel's walk.
#include <algorithm>
#include <cstring>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/plan.h"

namespace saccade::hal::cpu {
namespace {

/// A task takes about so many elements.
constexpr int kPieceElements = 8192;

/// An operand and its steps along the walk, whose first axis is the columns and whose second is the rows.
struct Walked {
  Operand operand;
  Steps steps{};

  Walked() = default;
  Walked(const View& view, const Tensor& bound, host::HostMemory& memory)
      : operand(view, bound.steps.along[1], bound.steps.along[0], memory), steps(bound.steps) {}

  Matrix at(int sample, const Position& position) const { return operand.at(sample, steps.cell(position)); }
};

void copy_rows(const Map& map, const Submatrix& part) {
  const std::int64_t bytes = part.columns * map.output.column;
  for (int row = 0; row < part.rows; ++row)
    std::memcpy(map.output.data + row * map.output.row, map.a.data + row * map.a.row, bytes);
}

class Mapper {
 public:
  /// `map` has everything but its matrices.
  Mapper(const Walk& walk, const Map& map, const Walked (&operands)[3], decltype(Kernels::map) kernel,
         host::ThreadPool& pool)
      : map_(map),
        a_(operands[0]),
        b_(operands[1]),
        output_(operands[2]),
        kernel_(kernel),
        pool_(pool),
        pieces_(walk) {
    pieces_.rank = std::max(walk.rank, 2);
    for (int axis = walk.rank; axis < 2; ++axis) pieces_.dims[axis] = 1;
    columns_ = static_cast<int>(pieces_.dims[0]);
    rows_ = static_cast<int>(pieces_.dims[1]);
    const bool scales_vary = std::any_of(std::begin(operands), std::end(operands), [](const Walked& operand) {
      return operand.steps.along[1].channel != 0;
    });
    piece_rows_ = scales_vary ? 1 : std::min(rows_, std::max(kTilePixels, kPieceElements / columns_));
    piece_columns_ =
        std::min(columns_, std::max(kMaxLanes, kPieceElements / piece_rows_ / kMaxLanes * kMaxLanes));
    if (columns_ < 2 * piece_columns_) piece_columns_ = columns_;
    pieces_.dims[0] = (columns_ - 1) / piece_columns_ + 1;
    pieces_.dims[1] = (rows_ - 1) / piece_rows_ + 1;
    for (int axis = 0; axis < pieces_.rank; ++axis) count_ *= pieces_.dims[axis];
  }

  void operator()(host::Sample& sample) const {
    pool_.run_ranges(count_, kPieceElements / piece_rows_ / piece_columns_,
                     [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
                       for (std::int64_t piece = begin; piece < end; ++piece)
                         run_piece(sample.index, pieces_.locate(piece));
                     });
  }

 private:
  void run_piece(int sample, Position p) const {
    p.at[0] *= piece_columns_;
    p.at[1] *= piece_rows_;
    Map map = map_;
    map.a = a_.at(sample, p);
    map.b = b_.at(sample, p);
    map.output = output_.at(sample, p);
    kernel_(map,
            {0, std::min(piece_rows_, rows_ - p.at[1]), 0, std::min(piece_columns_, columns_ - p.at[0])});
  }

  Map map_;
  Walked a_, b_, output_;
  decltype(Kernels::map) kernel_;
  host::ThreadPool& pool_;
  Walk pieces_;
  int rows_ = 0, columns_ = 0, piece_rows_ = 0, piece_columns_ = 0;
  std::int64_t count_ = 1;
};

bool suits(const View& view) { return view.type != Type::f16 && element_count(view) > 0; }

Plan plan_one_input(const View& input, const View& output, const Map& map, bool may_copy,
                    const Kernels& kernels, const host::Context& context) {
  if (!suits(input) || !suits(output)) return {};
  const auto bound = std::get<CopyKernel>(hal::bind({"", Copy{input, output}}, context.memory).kernel);
  const bool copies =
      may_copy && bound.input.steps.along[0].offset == 1 && bound.output.steps.along[0].offset == 1;
  const Mapper mapper(bound.walk, map,
                      {{input, bound.input, context.memory}, {}, {output, bound.output, context.memory}},
                      copies ? copy_rows : kernels.map, context.pool);
  return host::Launch{mapper, copies ? "rows" : "vector", ""};
}

std::optional<Map::Op> vector_form(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::add: return Map::Op::add;
    case BinaryKind::subtract: return Map::Op::subtract;
    case BinaryKind::multiply: return Map::Op::multiply;
    case BinaryKind::divide: return Map::Op::divide;
    case BinaryKind::min: return Map::Op::min;
    case BinaryKind::max: return Map::Op::max;
    case BinaryKind::prelu: return Map::Op::prelu;
    default: return std::nullopt;
  }
}

}  // namespace

Plan plan(const Copy& op, const Kernels& kernels, const host::Context& context) {
  return plan_one_input(op.input, op.output, {Map::Op::first}, same_encoding(op.input, op.output), kernels,
                        context);
}

Plan plan(const Unary& op, const Kernels& kernels, const host::Context& context) {
  Map map{Map::Op::first, {}, {}, {}, {}, op.alpha, op.beta};
  switch (op.kind) {
    case UnaryKind::activation: map.activation = op.activation; break;
    case UnaryKind::affine: map.op = Map::Op::affine; break;
    case UnaryKind::hard_sigmoid: map.op = Map::Op::hard_sigmoid; break;
    case UnaryKind::gelu: map.op = Map::Op::gelu; break;
    default: return {};
  }
  return plan_one_input(op.input, op.output, map, false, kernels, context);
}

Plan plan(const Binary& op, const Kernels& kernels, const host::Context& context) {
  const std::optional<Map::Op> form = vector_form(op.kind);
  if (!form || !suits(op.a) || !suits(op.b) || !suits(op.output)) return {};
  host::HostMemory& memory = context.memory;
  const auto bound = std::get<BinaryKernel>(hal::bind({"", op}, memory).kernel);
  const Mapper mapper(bound.walk, {*form, {}, {}, {}, op.activation},
                      {{op.a, bound.a, memory}, {op.b, bound.b, memory}, {op.output, bound.output, memory}},
                      kernels.map, context.pool);
  return host::Launch{mapper, "vector", ""};
}

}  // namespace saccade::hal::cpu
