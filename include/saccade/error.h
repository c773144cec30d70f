// The exceptions that saccade throws. The library never exits or aborts on input.
#pragma once

#include <stdexcept>

namespace saccade {

/// Any failure. The message is written for the person who runs the program.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bad argument or a bad input file. The message names the file and the cause.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The GPU failed in a way that only a new process can recover from.
class DeviceError : public Error {
 public:
  using Error::Error;
};

}  // namespace saccade
