#include "kernels/cuda/runtime/driver_module.hpp"

#include <future>

#include "kernels/cuda/runtime/compiler.hpp"

namespace quench::cuda {
namespace {

class DriverModule final : public Module {
 public:
  DriverModule(const ModuleSource& source, int capability, std::shared_ptr<Stream> stream)
      : name_(source.name),
        shared_bytes_(static_cast<int>(source.shared_bytes)),
        stream_(std::move(stream)),
        compiled_(std::async(std::launch::async, compile_for, capability, source)) {}
  DriverModule(const DriverModule&) = delete;
  DriverModule& operator=(const DriverModule&) = delete;
  ~DriverModule() override { stream_->flush_quietly(); }

  void load() override {
    if (module_) return;
    CUmodule module = nullptr;
    check_driver(driver().cuModuleLoadData(&module, compiled_.get().image.data()),
                 "to load a kernel");
    module_.reset(module);
    run_ = find(Entry::kRun);
    finish_ = find(Entry::kFinish);
    check_driver(driver().cuFuncSetAttribute(run_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                             shared_bytes_),
                 "to reserve shared memory");
  }

  void launch(Entry entry, const Geometry& geometry,
              std::span<const std::byte> arguments) override {
    load();
    stream_->launch(entry == Entry::kRun ? run_ : finish_, geometry, arguments);
  }

 private:
  [[nodiscard]] CUfunction find(Entry entry) const {
    CUfunction function = nullptr;
    check_driver(
        driver().cuModuleGetFunction(&function, module_.get(), entry_name(name_, entry).c_str()),
        "to find a kernel");
    return function;
  }

  std::string name_;
  int shared_bytes_;
  std::shared_ptr<Stream> stream_;
  std::future<CompiledKernel> compiled_;
  Owned<CUmodule> module_;
  CUfunction run_ = nullptr;
  CUfunction finish_ = nullptr;
};

}  // namespace

std::unique_ptr<Module> make_driver_module(const ModuleSource& source, int capability,
                                           std::shared_ptr<Stream> stream) {
  return std::make_unique<DriverModule>(source, capability, std::move(stream));
}

}  // namespace quench::cuda
