#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tightlane {

// Readers see the old file or the whole new one. Creates the folders above it.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Makes the folder, and throws unless a file can be written in it.
void require_writable(const std::filesystem::path& directory);

std::string read_file(const std::filesystem::path& path);

// The files under `directory` with this extension, sorted. None if it does not exist.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& directory,
                                               std::string_view extension);

// The folder that holds the workers, the in-tree modules and the golden cases.
std::filesystem::path home_directory();

}  // namespace tightlane
