//! What the big frameworks and the vendors' own programs say when they give up on the GPU, where the parts of the
//! line do not tell. A text that only respells a status is in `catalogue::messages::STATUS_WORDS`.
//!
//! Sources: the source of PyTorch, TensorFlow, JAX, onnxruntime, CuPy, numba-cuda, Triton, vLLM, ollama, llama.cpp,
//! Blender, CUDA.jl, AMDGPU.jl and ROCm/clr, and public reports.

use crate::catalogue::messages::{amd, any, nvidia};
use crate::rules::Code::*;
use crate::rules::logs::causes::{self, ANY_CAUSE, GPU_BUILD, START_CAUSES};
use crate::rules::symptom::Symptom;

const ASK_RUN: &str = "`gpuwhy run -- PROGRAM` tells the causes apart";
const BUILD_FOR_IT: &str =
    "build for this GPU's architecture, or install a build that has it; `gpuwhy run -- PROGRAM` compares them";

#[rustfmt::skip]
pub const MESSAGES: &[Symptom] = &[
    // A build with no GPU support.
    nvidia("jax-cpu", &["CUDA-enabled jaxlib is not installed"])
        .warning(CpuBuild, "JAX has no CUDA plug-in, and runs on the CPU",
            "install \"jax[cuda13]\" or \"jax[cuda12]\""),
    any("provider-missing", &[
        "CUDAExecutionProvider' is not in available", "ROCMExecutionProvider' is not in available",
        "MIGraphXExecutionProvider' is not in available", "TensorrtExecutionProvider' is not in available",
        "CUDAExecutionProvider' is unavailable",
    ])
        .warning(CpuBuild, "this onnxruntime was built without the GPU provider that was asked for",
            "uninstall onnxruntime, and install only onnxruntime-gpu, or AMD's build for ROCm")
        .or_caused_by(&[PackageConflict]),
    any("back-end-missing", &[
        "Unknown backend: 'gpu' requested", "Unknown backend cuda", "Unknown backend rocm",
        "Backend 'cuda' is not in the list of known", "Backend 'rocm' is not in the list of known",
        "with arguments from the 'CUDA' backend",
    ])
        .error(CpuBuild, "the framework, or this operator of it, has no back end for the GPU", GPU_BUILD)
        .or_caused_by(&[LoadFailed, RuntimeStartFailed, DriverMismatch]),
    any("several-cupys", &["multiple CuPy packages are installed"])
        .warning(PackageConflict, "several CuPy packages are installed, and overwrite each other",
            "uninstall all, and install the one for this CUDA or ROCm release"),

    // A library or a tool that is missing.
    any("tensorflow-libraries", &["Cannot dlopen some GPU libraries", "Skipping registering GPU devices"])
        .warning(LoadFailed, "TensorFlow could not load its GPU libraries, and runs on the CPU",
            "install \"tensorflow[and-cuda]\"; TF_CPP_MAX_VLOG_LEVEL=3 names them; `gpuwhy run -- PROGRAM` does too")
        .or_caused_by(&[LoadFailed]),
    any("provider-failed", &[
        "Failed to create CUDAExecutionProvider", "CUDA wasn't able to be loaded", "ROCM wasn't able to be loaded",
    ])
        .warning(LoadFailed, "onnxruntime could not load its GPU provider, and runs on the CPU",
            "install the CUDA and cuDNN releases that it was built for; `gpuwhy run -- PROGRAM` names what is missing")
        .or_caused_by(&[LoadFailed, DriverMismatch, RuntimeStartFailed]),
    amd("no-comgr", &["Failed to load COMGR library", "Code object manager initialization failed"])
        .naming(|_| Some("libamd_comgr".to_owned()))
        .error(LoadFailed, "did not load, and HIP has no GPU without this code object manager",
            "install the comgr of HIP's own release; `gpuwhy run -- PROGRAM` says why it fails")
        .or_caused_by(&[LoadFailed]),
    amd("no-aqlprofile", &["aqlprofile API table load failed"])
        .error(LoadFailed, "libhsa-amd-aqlprofile64 did not load, and the profiler needs it",
            "install hsa-amd-aqlprofile"),
    amd("blender-hip", &["Error opening HIP dynamic library", "no suitable rocm found"])
        .naming(|_| Some("libamdhip64".to_owned()))
        .error(LoadFailed, "could not be loaded, so the program has no HIP device",
            "install the HIP release that it was built for, where it can see it; `gpuwhy run -- PROGRAM` says why")
        .or_caused_by(&[LoadFailed]),
    nvidia("no-driver-library", &["CUDA driver library cannot be found"])
        .naming(|_| Some("libcuda.so.1".to_owned()))
        .error(LoadFailed, "was not found, the program says",
            "install the driver, or give the container a GPU; `gpuwhy run -- PROGRAM` shows where it was looked for")
        .or_caused_by(&[LoadFailed]),
    nvidia("no-toolkit", &[
        "could not find an appropriate CUDA runtime", "CUDA path could not be detected", "libNVVM cannot be found",
        "Can't find libdevice directory", "Failed to auto-detect CUDA root", "cannot find -lcuda",
    ])
        .error(LoadFailed, "the program does not find the CUDA toolkit that it compiles its kernels with",
            "install it and set CUDA_HOME; for XLA, --xla_gpu_cuda_data_dir; for CUDA.jl, CUDA.set_runtime_version!"),
    amd("no-device-libraries", &[
        "bitcode module not found", "cannot find ROCm device library", "Device libraries are unavailable",
        "LLD is unavailable",
    ])
        .error(LoadFailed, "the program does not find the parts of ROCm that it compiles its kernels with",
            "install rocm-device-libs and rocm-llvm, and set ROCM_PATH to that install"),
    any("no-host-compiler", &["Failed to find C compiler. Please specify via CC"])
        .error(LoadFailed, "Triton has no C compiler to build its launcher with", "install gcc, or set CC"),
    nvidia("other-toolkit", &["detected CUDA version …mismatches the version", "were compiled with different CUDA"])
        .error(MixedInstalls, "PyTorch and its extension are for different CUDA releases",
            "use the toolkit and the extension's build of PyTorch's own CUDA release, torch.version.cuda"),
    any("other-framework-release", &[
        "operator torchvision::nms does not exist", "xFormers can't load C++/CUDA extensions",
        "but JAX was built against version",
    ])
        .error(MixedInstalls, "a part of the framework was built for another release of it, or of CUDA or ROCm",
            "reinstall the framework and its extensions together, from one index"),

    // The driver and the devices.
    nvidia("smi-no-gpu", &["nvidia-smi No devices were found", "Unable to determine the device handle for GPU"])
        .error(DeviceMissing, "NVIDIA's kernel driver is loaded, and has no GPU that works",
            "`dmesg | grep NVRM` says why; Blackwell and later need the open kernel modules")
        .or_caused_by(&[GpuUnsupported, DeviceMissing]),
    amd("old-amdgpu", &["Incompatible kernel and userspace", "Driver version too old, requires AMD"])
        .error(DriverMismatch, "the kernel's amdgpu is too old for this ROCm release",
            "upgrade the kernel or amdgpu-dkms"),
    nvidia("driver-against-module", &[
        "RM has detected an NVML/RM version", "kernel version …does not match DSO version", "NVRM: API mismatch",
    ])
        .error(DriverMismatch, "the CUDA driver's library does not fit the kernel module",
            "reboot after a driver upgrade; `gpuwhy doctor` shows which library wins"),
    nvidia("driver-too-old", &[
        "NVIDIA driver on your system is too old", "unsatisfied condition: cuda",
        "requires an NVIDIA driver for CUDA", "Failed to retrieve cu…from libcuda.so",
    ])
        .error(DriverMismatch, "the NVIDIA driver is older than the CUDA release that the program was built for",
            "upgrade the driver, or install a build for the driver's CUDA release; `gpuwhy doctor` shows the driver"),
    amd("rocminfo-no-driver", &["ROCk module is NOT loaded", "kfd driver not loaded", "amdgpu not found in modules"])
        .error(DeviceMissing, "the amdgpu driver is not loaded, or /dev/kfd is missing",
            "load the amdgpu driver, or start the container with --device /dev/kfd --device /dev/dri"),
    nvidia("no-kernel-driver", &[
        "couldn't communicate with the NVIDIA driver", "kernel driver does not appear to be running on this host",
    ])
        .error(DeviceMissing, "NVIDIA's kernel driver is not loaded, or cannot be reached from here",
            "load the nvidia module, or give the container a GPU; `gpuwhy doctor` says which"),
    nvidia("no-container-toolkit", &[
        "could not select device driver…gpu", "unresolvable CDI devices nvidia", "invalid runtime name: nvidia",
    ])
        .error(DeviceMissing, "the container engine cannot pass a GPU: it lacks the NVIDIA Container Toolkit",
            "install it, run `nvidia-ctk runtime configure` or `nvidia-ctk cdi generate`, and restart the engine"),
    nvidia("container-hook-failed", &["nvidia-container-cli: …error"])
        .error(DeviceMissing, "the NVIDIA Container Toolkit could not pass the GPU into the container",
            "upgrade it, or pass the GPU by CDI: nvidia-ctk cdi generate, then --device nvidia.com/gpu=all")
        .or_caused_by(&[DriverMismatch, LoadFailed]),
    nvidia("start-no-driver", &["Found no NVIDIA driver on your system", "cuInit: UNKNOWN ERROR (303)"])
        .error(RuntimeStartFailed, "the program found no CUDA driver", ASK_RUN)
        .usually(causes::NO_DRIVER)
        .or_caused_by(START_CAUSES),
    nvidia("start-under-asan", &["CUDA with nvcc does not work well with ASAN"])
        .error(RuntimeStartFailed, "AddressSanitizer guards addresses that CUDA needs",
            "set ASAN_OPTIONS=protect_shadow_gap=0"),
    any("start-after-fork", &["Cannot re-initialize CUDA in forked subprocess", "CUDA initialized before forking"])
        .error(RuntimeStartFailed, "CUDA was started before a fork, and the child cannot use it",
            "start workers with spawn, or fork before the first CUDA call; `gpuwhy run -- PROGRAM` shows who does"),

    // The GPU and its code.
    any("no-code-for-gpu", &[
        "is not compatible with the current PyTorch installation", "No compatible code objects found",
        "Unable to find code object for all current devices", "Missing CO for these ISAs",
        "rocBLAS error: Cannot read …TensileLibrary", "compute capability not in compiled architectures",
        "binary kernel for this graphics card…not found", "No images found compatible with the installed hardware",
        "which is of compute capability (CC)", "which requires CUDA_VERSION", "has no device code compatible with",
        "Neither precompiled kernels nor",
    ])
        .reading(|line| Some(line.target_after().unwrap_or_default()))
        .error(CodeWrongArch, "the program or a library holds no device code that {} can run", BUILD_FOR_IT)
        .checked_by(causes::with_override),
    any("compiler-lacks-target", &["invalid value for --gpu-architecture"])
        .error(GpuUnsupported, "this NVRTC does not know the GPU's architecture",
            "use a build for a CUDA release that does: a newer one for a new GPU, an older one for an old GPU"),
    any("gpu-too-old", &[
        "no longer supports this GPU", "CUDA GPU is too old", "too old to be supported by the triton",
        "only supports Ampere GPUs or newer", "amdgpu too old", "CUDA backend requires compute capability",
        "HIP backend requires AMD",
    ])
        .warning(GpuUnsupported, "this build of the framework does not support the GPU's generation",
            "install a build for a release that has it"),
    // PyTorch also says this of a GB10, which works.
    nvidia("gpu-out-of-range", &["Minimum and Maximum cuda capability supported"])
        .note(GpuUnsupported, "the GPU is outside the range that this PyTorch was built for",
            "if its kernels fail, install a build that has the GPU")
        .or_caused_by(&[CodeWrongArch]),
    any("tensorflow-ignores-gpu", &[
        "Ignoring visible gpu device…with AMDGPU", "Ignoring visible gpu device…with Cuda compute capability",
    ])
        .reading(|line| Some(line.target_after().unwrap_or_default()))
        .warning(GpuUnsupported, "this TensorFlow does not support {}, and leaves it out",
            "install a build that has it"),
    nvidia("ptx-too-new", &["Unsupported .version #; current version is"])
        .error(CodeTooNew, "the PTX is newer than the ptxas or the driver that has to compile it",
            "upgrade the driver and ptxas, or use a build for their CUDA release"),
    amd("memory-fault", &["Memory access fault by GPU node", "HW Exception by GPU node"])
        .error(GpuCallFailed, "a kernel used a bad address, or hung the GPU",
            "run the program under rocgdb to find the kernel and the line")
        .usually(causes::KERNEL_FAULT)
        .or_caused_by(&[CodeWrongArch, GpuUnsupported]),
    amd("no-atomics", &["PCI rejects atomics", "atomics not enabled, hostcall not supported"])
        .error(GpuUnsupported, "this GPU needs PCIe atomics for ROCm, and its slot or virtual machine has none",
            "put it in a slot that is wired to a processor with PCIe 3.0 or later"),
    any("nccl-shared-gpu", &["Duplicate GPU detected : rank"])
        .error(GpuCallFailed, "two ranks use one GPU, which NCCL refuses", "give each rank its own, as by LOCAL_RANK"),
    any("nccl-shared-memory", &[
        "Error while creating shared memory segment…nccl-", "failed to extend /dev/shm/nccl",
    ])
        .error(GpuCallFailed, "NCCL has no room in /dev/shm", "give the container more, with --shm-size or --ipc=host"),
    any("vllm-memory", &["No available memory for the cache blocks", "is less than desired GPU memory utilization"])
        .error(GpuCallFailed, "the GPU has too little free memory for this model",
            "end the other processes that hold it, or change --gpu-memory-utilization or --max-model-len"),

    // They give up, and do not say why.
    any("no-gpu-found", &[
        "torch.cuda.is_available() is False", "Torch is not able to use GPU", "Failed to infer device type",
        "0 active drivers ([])", "Found no Cycles device of the specified type", "No visible GPU devices",
    ])
        .error(RuntimeStartFailed, "the program found no GPU that it can use", ASK_RUN)
        .checked_by(causes::of_no_gpu)
        .or_caused_by(START_CAUSES),
    any("on-the-cpu", &[
        "no compatible GPUs were discovered", "inference compute\" id=…library=cpu", "no usable GPU found, --gpu-layers",
        "running on UnspecifiedPlatform", "GPU available: False", "Falling back to ['CPUExecutionProvider']",
    ])
        .warning(RuntimeStartFailed, "the program found no GPU that it can use, and runs on the CPU", ASK_RUN)
        .checked_by(causes::of_no_gpu)
        .or_caused_by(START_CAUSES),
    any("dnn-not-started", &[
        "DNN library initialization failed", "Failed to get convolution algorithm",
        "unable to find an engine to execute this computation", "possibly insufficient driver version",
    ])
        .error(GpuCallFailed, "cuDNN or MIOpen did not start", ASK_RUN)
        .usually(&[
            "the cuDNN that was loaded is of another release than the framework's, or too new for the driver",
            "another process or framework holds all the GPU's memory",
        ])
        .or_caused_by(ANY_CAUSE),
];
