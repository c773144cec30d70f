// Limited-memory BFGS with a backtracking line search: Nocedal and Wright, Numerical Optimization, 7.2.
#pragma once

#include <saccade/loss.h>

#include <functional>

using Function = std::function<saccade::LossAndGradient(const saccade::FloatTensor&)>;

/// Moves `x` downhill, and returns the loss there. It calls `function` at most `evaluations` times, and fewer
/// only when no step helps any more.
float minimise(const Function& function, saccade::FloatTensor& x, int evaluations);
