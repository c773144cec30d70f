// Arithmetic on a graph's values that appends the nodes for it, so that a derivative reads as its formula.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/builder.h"

namespace saccade::gradient {

class Expression {
 public:
  /// New nodes are named `name`.
  Expression(GraphBuilder& builder, std::string name, ValueId value)
      : builder_(&builder), name_(std::move(name)), value_(value) {}

  ValueId id() const { return value_; }
  Shape shape() const { return builder_->shape(value_); }

  Expression apply(Op op) const { return other(builder_->add(name_, std::move(op), {value_})); }
  Expression apply(Op op, const Expression& second) const {
    return other(builder_->add(name_, std::move(op), {value_, second.value_}));
  }
  Expression unary(hal::UnaryKind kind, float alpha = 1, float beta = 0) const {
    return other(builder_->unary(name_, kind, value_, alpha, beta));
  }
  Expression affine(float factor, float term = 0) const {
    return unary(hal::UnaryKind::affine, factor, term);
  }
  Expression constant(Shape dims, std::vector<float> numbers) const {
    return other(builder_->constant(name_, std::move(dims), std::move(numbers)));
  }

  /// 1 where it holds, and 0 elsewhere.
  Expression above(float bound) const {
    return apply(op::Binary{hal::BinaryKind::greater}, constant({}, {bound}));
  }
  Expression below(float bound) const {
    return apply(op::Binary{hal::BinaryKind::less}, constant({}, {bound}));
  }

  Expression operator+(const Expression& b) const { return apply(op::Binary{hal::BinaryKind::add}, b); }
  Expression operator-(const Expression& b) const { return apply(op::Binary{hal::BinaryKind::subtract}, b); }
  Expression operator*(const Expression& b) const { return apply(op::Binary{hal::BinaryKind::multiply}, b); }
  Expression operator/(const Expression& b) const { return apply(op::Binary{hal::BinaryKind::divide}, b); }

 private:
  Expression other(ValueId value) const { return {*builder_, name_, value}; }

  GraphBuilder* builder_;
  std::string name_;
  ValueId value_;
};

}  // namespace saccade::gradient
