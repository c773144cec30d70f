// VGG responds far more to fine detail than to broad changes of tone, so plain gradients mend those slowly.
#pragma once

#include <vector>

/// Adds to each plane blurred copies of itself, at a half, a quarter and an eighth of its resolution. As a
/// matrix this is symmetric and positive definite, so it can stand for an inverse Hessian.
void favour_low_frequencies(std::vector<float>& planes, int width, int height);
