// Between picture files and VGG's input: blue, green and red from 0 to 255, less ImageNet's mean.
#pragma once

#include <saccade/network.h>

#include <string>

/// Scaled so that its longer side has `size` pixels.
saccade::FloatTensor read_picture(const std::string& path, int size);

void write_picture(const std::string& path, const saccade::FloatTensor& picture);
