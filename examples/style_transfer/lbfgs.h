// Limited-memory BFGS with a backtracking line search: Nocedal and Wright, Numerical Optimization, 7.2.
#pragma once

#include <saccade/loss.h>

#include <functional>
#include <vector>

using Function = std::function<saccade::LossAndGradient(const saccade::FloatTensor&)>;
/// Multiplies by a first guess at the inverse Hessian, which must be symmetric and positive definite.
using Preconditioner = std::function<void(std::vector<float>&)>;

/// Moves `x` downhill, and returns the loss there. It calls `function` at most `evaluations` times, and fewer
/// only when no step helps any more.
float minimise(const Function& function, const Preconditioner& precondition, saccade::FloatTensor& x,
               int evaluations);
