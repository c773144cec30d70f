// SQLite, which stays behind this header. Everything here throws Failure.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "saccade/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace saccade::sqlite {

struct Failure : Error {
  explicit Failure(sqlite3* handle);
  /// For damage that SQLite has not noticed.
  explicit Failure(const char* damage);

  /// Our SQL is fixed, so a table that it cannot find is damage too.
  bool damaged() const;
  bool no_room() const;

  int code, system;
};

class Statement {
 public:
  Statement(sqlite3* database, const std::string& sql);

  /// Starts it afresh, with these for its parameters.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return *this;
  }

  /// Whether there is another row.
  bool step();
  std::int64_t number(int column) const;
  /// It lasts until the next step.
  std::string_view text(int column) const;

 private:
  void reset();
  void bind(int index, std::int64_t value);
  void bind(int index, std::string_view value);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

/// For one thread at a time.
class Database {
 public:
  enum class Mode { read, write };

  Database(const std::string& path, Mode mode);

  void run(const std::string& sql);
  void roll_back() noexcept;
  Statement prepare(const std::string& sql) const { return {handle_.get(), sql}; }
  /// The first value that it gives, or 0.
  std::int64_t number(const std::string& sql) const;
  std::int64_t bytes_in_use() const;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// These take a closed database's log with it. The first renames it PATH.damaged.
void set_aside(const std::string& path);
void remove(const std::string& path);

}  // namespace saccade::sqlite
