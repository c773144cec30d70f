#include "pipelines/sqlite/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <cstdio>

namespace saccade::sqlite {
namespace {

constexpr const char* kSuffixes[] = {"", "-wal", "-shm"};
constexpr int kBusyMs = 1000;

int check(sqlite3* database, int status) {
  if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) throw Failure(database);
  return status;
}

}  // namespace

Failure::Failure(sqlite3* handle)
    : Error(sqlite3_errmsg(handle)),
      code(sqlite3_errcode(handle) & 0xFF),
      system(sqlite3_system_errno(handle)) {
  if (code == SQLITE_FULL || sqlite3_extended_errcode(handle) == SQLITE_IOERR_SHMSIZE) system = ENOSPC;
}

Failure::Failure(const char* damage) : Error(damage), code(SQLITE_CORRUPT), system(0) {}

bool Failure::damaged() const {
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT;
}

bool Failure::no_room() const { return system == ENOSPC || system == EDQUOT; }

Statement::Statement(sqlite3* database, const std::string& sql) : handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* statement = nullptr;
  check(database, sqlite3_prepare_v2(database, sql.c_str(), -1, &statement, nullptr));
  handle_.reset(statement);
}

bool Statement::step() {
  return check(sqlite3_db_handle(handle_.get()), sqlite3_step(handle_.get())) == SQLITE_ROW;
}

std::int64_t Statement::number(int column) const { return sqlite3_column_int64(handle_.get(), column); }

std::string_view Statement::text(int column) const {
  const auto* characters = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  if (characters == nullptr) return "";
  return {characters, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void Statement::reset() { sqlite3_reset(handle_.get()); }

void Statement::bind(int index, std::int64_t value) {
  check(sqlite3_db_handle(handle_.get()), sqlite3_bind_int64(handle_.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
  check(sqlite3_db_handle(handle_.get()),
        sqlite3_bind_text(handle_.get(), index, value.data(), static_cast<int>(value.size()),
                          SQLITE_TRANSIENT));
}

Database::Database(const std::string& path, Mode mode) : handle_(nullptr, sqlite3_close) {
  const int flags = mode == Mode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(handle, status);
  sqlite3_busy_timeout(handle, kBusyMs);
}

void Database::run(const std::string& sql) {
  check(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::roll_back() noexcept { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

std::int64_t Database::number(const std::string& sql) const {
  Statement statement = prepare(sql);
  return statement.step() ? statement.number(0) : 0;
}

std::int64_t Database::bytes_in_use() const {
  return (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number("PRAGMA page_size");
}

void set_aside(const std::string& path) {
  remove(path + ".damaged");
  for (const char* suffix : kSuffixes)
    std::rename((path + suffix).c_str(), (path + ".damaged" + suffix).c_str());
}

void remove(const std::string& path) {
  for (const char* suffix : kSuffixes) std::remove((path + suffix).c_str());
}

}  // namespace saccade::sqlite
