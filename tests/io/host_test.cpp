// A program that uses HDF5 itself, beside the library.
#include <hdf5.h>

#include <cstdlib>
#include <thread>

#include "io/hdf5/hdf5.hpp"
#include "sagitta/io/config.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

herr_t count_error(hid_t /*stack*/, void* count) {
  ++*static_cast<int*>(count);
  return 0;
}

/// Meets errors of HDF5, both those that end in an exception and those that do not.
void use_the_library(Scratch& folder) {
  hdf5::Writer writer(folder / "map.h5");
  writer.set("drift_per_bin", 0.5);
  writer.set("note", "a text");
  writer.close();
  Detector const detector = load_detector("alice-tpc");
  EXPECT_EQ(load_calibration(folder / "map.h5", detector).drift_per_bin, 0.5F);
  EXPECT_EQ(hdf5::Reader(folder / "map.h5").text("note"), "a text");
  EXPECT_THAT([&] { load_field_map(folder / "map.h5", detector); },
              throws<InputError>("/field/r is missing"));
  EXPECT_THAT([&] { load_field_map(folder.write("text.h5", "x"), detector); },
              throws<InputError>("is not a whole HDF5 file"));
}

TEST(Host, KeepsItsErrorHandlerAndHearsNothingOfOurErrors) {
  Scratch folder;
  std::thread([&] {
    int errors = 0;
    H5Eset_auto2(H5E_DEFAULT, count_error, &errors);
    use_the_library(folder);
    EXPECT_EQ(H5Eget_num(H5E_DEFAULT), 0);
    EXPECT_EQ(errors, 0);
    H5Fopen((folder / "absent.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
    EXPECT_EQ(errors, 1);
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }).join();
}

TEST(HostDeathTest, HasWhatItLeftOpenWrittenAtExit) {
  Scratch folder;
  auto const host = [&] {
    use_the_library(folder);
    int const value = 7;
    hsize_t const size = 1;
    hid_t const file =
        H5Fcreate((folder / "own.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t const data = H5Dcreate2(file, "own", H5T_NATIVE_INT, H5Screate_simple(1, &size, nullptr),
                                  H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Dwrite(data, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value);
    std::exit(0);
  };
  EXPECT_EXIT(host(), testing::ExitedWithCode(0), "^$");
  Column<int> values;
  hdf5::Reader(folder / "own.h5").read("/own", {0, 1}, values);
  EXPECT_THAT(values, testing::ElementsAre(7));
}

}  // namespace
}  // namespace sagitta::test
