#pragma once

#include <filesystem>
#include <vector>

// The files that a path stands for.
namespace sagitta {

/// Whether two paths lead to one file, which need not exist yet.
bool is_same_file(std::filesystem::path const& a, std::filesystem::path const& b);

/// The existing files that hold data of an HDF5 file: the targets of its external links, the
/// sources of its virtual data sets, its external storage, and theirs in turn. None for any other
/// file.
std::vector<std::filesystem::path> linked_files(std::filesystem::path const& path);

}  // namespace sagitta
