// Model options as keys and values, for a program that takes them from its own user.
#pragma once

#include <string>

#include "saccade/detector.h"

namespace saccade {

/// Sets an option as its flag would: `set_option(options, "classes", "person,car")`. A key may have `_` for
/// `-`. Throws InputError for a key that is no option's, or a value that the option does not allow.
void set_option(ModelOptions& options, const std::string& key, const std::string& value);

}  // namespace saccade
