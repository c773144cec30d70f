#include "hal/program/bind.h"

#include "saccade/error.h"

namespace saccade::hal {
namespace {

template <class Op>
BoundKernel bind_op(const Op& op, Binder& binder) {
  const auto bound = op.bind(binder);
  return {bound.kernel, bound.count};
}

BoundKernel bind_op(const Preprocess& /*op*/, Binder& /*binder*/) {
  throw Error("pre-processing has no portable kernel");
}

BoundKernel bind_op(const Detect& /*op*/, Binder& /*binder*/) {
  throw Error("detection has no portable kernel");
}

}  // namespace

BoundKernel bind(const Operation& operation, Binder& binder) {
  return std::visit([&](const auto& op) { return bind_op(op, binder); }, operation.op);
}

}  // namespace saccade::hal
