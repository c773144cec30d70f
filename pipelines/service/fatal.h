// Failures that no caller can catch.
#pragma once

namespace saccade::service {

/// From now on, an exception that leaves a thread, or GLib's finding that it cannot go on, ends the process
/// with the cause and status 1, and not with an abort. A machine that is out of threads, descriptors or
/// memory causes both.
void exit_on_fatal_errors();

/// Throws Error where the limit on address space leaves too little for any camera. When GLib itself finds no
/// memory it crashes, and calls no handler.
void check_address_space();

}  // namespace saccade::service
