//! Every status of the CUDA driver, cudart, HIP and HSA, and the common ones of the libraries above them.
//!
//! Sources: the headers, and what the libraries' own `GetErrorString` calls return, of driver 590, cudart 13.5, HIP and
//! ROCr 6.3, cuBLAS, CUPTI and NVRTC 12.9, cuDNN 9 and NCCL 2.

use super::Api::{Cublas, Cuda, Cudnn, Cupti, Hip, Hsa, Nccl, Nvml, Nvrtc};
use super::{ALLOW_COUNTERS, ONE_PROFILER, READ_AMD_LOG, READ_NVIDIA_LOG, Status, row};
use crate::rules::Code::{
    CodeTooNew, CodeWrongArch, DeviceAccessDenied, DeviceBusy, DeviceMissing, DriverMismatch, LoadFailed,
    MixedInstalls, ProfilerConflict, ProfilerDenied, RuntimeStartFailed, StubLoaded,
};

#[rustfmt::skip]
pub static STATUSES: &[Status] = &[
    row(Cuda, 1, &["CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue"], "invalid argument")
        .means("invalid argument", "correct the call's arguments; for a launch, its sizes and its shared memory"),
    row(Cuda, 2, &["CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation"], "out of memory")
        .means("out of memory", "use less GPU memory, or end the other processes that hold it"),
    row(Cuda, 3, &["CUDA_ERROR_NOT_INITIALIZED", "cudaErrorInitializationError"], "initialization error")
        .means("initialization error", "fork before the first CUDA call, or use spawn; else see `dmesg | grep NVRM`")
        .shows(RuntimeStartFailed),
    row(Cuda, 4, &["CUDA_ERROR_DEINITIALIZED", "cudaErrorCudartUnloading"], "driver shutting down"),
    row(Cuda, 5, &["CUDA_ERROR_PROFILER_DISABLED", "cudaErrorProfilerDisabled"],
        "profiler disabled while using external profiling tool"),
    row(Cuda, 6, &["CUDA_ERROR_PROFILER_NOT_INITIALIZED", "cudaErrorProfilerNotInitialized"],
        "profiler not initialized: call cudaProfilerInitialize()"),
    row(Cuda, 7, &["CUDA_ERROR_PROFILER_ALREADY_STARTED", "cudaErrorProfilerAlreadyStarted"],
        "profiler already started"),
    row(Cuda, 8, &["CUDA_ERROR_PROFILER_ALREADY_STOPPED", "cudaErrorProfilerAlreadyStopped"],
        "profiler already stopped"),
    row(Cuda, 9, &["cudaErrorInvalidConfiguration"], "invalid configuration argument")
        .means("a kernel's grid or block is larger than the GPU allows, or empty",
            "check the launch's sizes: a block has at most 1,024 threads"),
    row(Cuda, 10, &["cudaErrorVersionTranslation"],
        "Driver is newer than runtime and returned parameters the runtime cannot process"),
    row(Cuda, 12, &["cudaErrorInvalidPitchValue"], "invalid pitch argument"),
    row(Cuda, 13, &["cudaErrorInvalidSymbol"], "invalid device symbol"),
    row(Cuda, 16, &["cudaErrorInvalidHostPointer"], "invalid host pointer"),
    row(Cuda, 17, &["cudaErrorInvalidDevicePointer"], "invalid device pointer"),
    row(Cuda, 18, &["cudaErrorInvalidTexture"], "invalid texture reference"),
    row(Cuda, 19, &["cudaErrorInvalidTextureBinding"], "texture is not bound to a pointer"),
    row(Cuda, 20, &["cudaErrorInvalidChannelDescriptor"], "invalid channel descriptor"),
    row(Cuda, 21, &["cudaErrorInvalidMemcpyDirection"], "invalid copy direction for memcpy"),
    row(Cuda, 22, &["cudaErrorAddressOfConstant"], "invalid address of constant"),
    row(Cuda, 23, &["cudaErrorTextureFetchFailed"], "fetch from texture failed"),
    row(Cuda, 24, &["cudaErrorTextureNotBound"], "cannot fetch from a texture that is not bound"),
    row(Cuda, 25, &["cudaErrorSynchronizationError"], "incorrect use of __syncthreads()"),
    row(Cuda, 26, &["cudaErrorInvalidFilterSetting"], "linear filtering not supported for non-float type"),
    row(Cuda, 27, &["cudaErrorInvalidNormSetting"], "read as normalized float not supported for data type"),
    row(Cuda, 28, &["cudaErrorMixedDeviceExecution"],
        "device emulation mode and device execution mode cannot be mixed"),
    row(Cuda, 31, &["cudaErrorNotYetImplemented"], "feature not yet implemented"),
    row(Cuda, 32, &["cudaErrorMemoryValueTooLarge"], "memory size or pointer value too large to fit in 32 bit"),
    row(Cuda, 34, &["CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary"], "CUDA driver is a stub library")
        .means("the library is a stub", "take the stubs directory off the search path")
        .shows(StubLoaded),
    row(Cuda, 35, &["cudaErrorInsufficientDriver"], "CUDA driver version is insufficient for CUDA runtime version")
        .means("the CUDA runtime found no driver that is new enough",
            "upgrade the driver, or use a build for an older CUDA")
        .shows(DriverMismatch),
    row(Cuda, 36, &["CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "cudaErrorCallRequiresNewerDriver"],
        "API call is not supported in the installed CUDA driver")
        .means("the call needs a newer driver", "upgrade the driver, or use a build for an older CUDA")
        .shows(DriverMismatch),
    row(Cuda, 37, &["cudaErrorInvalidSurface"], "invalid surface reference"),
    row(Cuda, 43, &["cudaErrorDuplicateVariableName"], "duplicate global variable looked up by string name"),
    row(Cuda, 44, &["cudaErrorDuplicateTextureName"], "duplicate texture looked up by string name"),
    row(Cuda, 45, &["cudaErrorDuplicateSurfaceName"], "duplicate surface looked up by string name"),
    row(Cuda, 46, &["CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable"],
        "CUDA-capable device(s) is/are busy or unavailable")
        .means("the GPUs are busy or unavailable", "see what uses them, and their compute mode, in nvidia-smi -q")
        .shows(DeviceBusy),
    row(Cuda, 47, &["CUDA_ERROR_MULTICAST_RESOURCE_FULL"], ""),
    row(Cuda, 49, &["cudaErrorIncompatibleDriverContext"], "incompatible driver context"),
    row(Cuda, 52, &["cudaErrorMissingConfiguration"], "__global__ function call is not configured"),
    row(Cuda, 53, &["cudaErrorPriorLaunchFailure"], "unspecified launch failure in prior launch"),
    row(Cuda, 65, &["cudaErrorLaunchMaxDepthExceeded"], "launch would exceed maximum depth of nested launches"),
    row(Cuda, 66, &["cudaErrorLaunchFileScopedTex"],
        "launch failed because kernel uses unsupported, file-scoped textures (texture objects are supported)"),
    row(Cuda, 67, &["cudaErrorLaunchFileScopedSurf"],
        "launch failed because kernel uses unsupported, file-scoped surfaces (surface objects are supported)"),
    row(Cuda, 68, &["cudaErrorSyncDepthExceeded"],
        "cudaDeviceSynchronize failed because caller's grid depth exceeds cudaLimitDevRuntimeSyncDepth"),
    row(Cuda, 69, &["cudaErrorLaunchPendingCountExceeded"],
        "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount"),
    row(Cuda, 98, &["cudaErrorInvalidDeviceFunction"], "invalid device function")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Cuda, 100, &["CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice"], "no CUDA-capable device is detected")
        .means("no CUDA-capable device is detected", READ_NVIDIA_LOG)
        .shows(RuntimeStartFailed),
    row(Cuda, 101, &["CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice"], "invalid device ordinal")
        .means("invalid device ordinal",
            "name each GPU once in CUDA_VISIBLE_DEVICES, and ask only for those"),
    row(Cuda, 102, &["CUDA_ERROR_DEVICE_NOT_LICENSED", "cudaErrorDeviceNotLicensed"],
        "device doesn't have valid Grid license")
        .means("the GPU is not licensed", "give this virtual GPU its licence")
        .shows(RuntimeStartFailed),
    row(Cuda, 103, &["cudaErrorSoftwareValidityNotEstablished"], "integrity checks failed"),
    row(Cuda, 127, &["cudaErrorStartupFailure"], "startup failure in cuda runtime"),
    row(Cuda, 200, &["CUDA_ERROR_INVALID_IMAGE", "cudaErrorInvalidKernelImage"], "device kernel image is invalid"),
    row(Cuda, 201, &["CUDA_ERROR_INVALID_CONTEXT", "cudaErrorDeviceUninitialized"], "invalid device context"),
    row(Cuda, 202, &["CUDA_ERROR_CONTEXT_ALREADY_CURRENT"], "context already current"),
    row(Cuda, 205, &["CUDA_ERROR_MAP_FAILED", "cudaErrorMapBufferObjectFailed"], "mapping of buffer object failed"),
    row(Cuda, 206, &["CUDA_ERROR_UNMAP_FAILED", "cudaErrorUnmapBufferObjectFailed"],
        "unmapping of buffer object failed"),
    row(Cuda, 207, &["CUDA_ERROR_ARRAY_IS_MAPPED", "cudaErrorArrayIsMapped"], "array is mapped"),
    row(Cuda, 208, &["CUDA_ERROR_ALREADY_MAPPED", "cudaErrorAlreadyMapped"], "resource already mapped"),
    row(Cuda, 209, &["CUDA_ERROR_NO_BINARY_FOR_GPU", "cudaErrorNoKernelImageForDevice"],
        "no kernel image is available for execution on the device")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Cuda, 210, &["CUDA_ERROR_ALREADY_ACQUIRED", "cudaErrorAlreadyAcquired"], "resource already acquired"),
    row(Cuda, 211, &["CUDA_ERROR_NOT_MAPPED", "cudaErrorNotMapped"], "resource not mapped"),
    row(Cuda, 212, &["CUDA_ERROR_NOT_MAPPED_AS_ARRAY", "cudaErrorNotMappedAsArray"], "resource not mapped as array"),
    row(Cuda, 213, &["CUDA_ERROR_NOT_MAPPED_AS_POINTER", "cudaErrorNotMappedAsPointer"],
        "resource not mapped as pointer"),
    row(Cuda, 214, &["CUDA_ERROR_ECC_UNCORRECTABLE", "cudaErrorECCUncorrectable"],
        "uncorrectable ECC error encountered")
        .means("the GPU's memory has failed", READ_NVIDIA_LOG),
    row(Cuda, 215, &["CUDA_ERROR_UNSUPPORTED_LIMIT", "cudaErrorUnsupportedLimit"],
        "limit is not supported on this architecture"),
    row(Cuda, 216, &["CUDA_ERROR_CONTEXT_ALREADY_IN_USE", "cudaErrorDeviceAlreadyInUse"],
        "exclusive-thread device already in use by a different thread"),
    row(Cuda, 217, &["CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "cudaErrorPeerAccessUnsupported"],
        "peer access is not supported between these two devices"),
    row(Cuda, 218, &["CUDA_ERROR_INVALID_PTX", "cudaErrorInvalidPtx"], "a PTX JIT compilation failed")
        .means("the driver could not compile the PTX", "use a build with code for this GPU's architecture"),
    row(Cuda, 219, &["CUDA_ERROR_INVALID_GRAPHICS_CONTEXT", "cudaErrorInvalidGraphicsContext"],
        "invalid OpenGL or DirectX context"),
    row(Cuda, 220, &["CUDA_ERROR_NVLINK_UNCORRECTABLE", "cudaErrorNvlinkUncorrectable"],
        "uncorrectable NVLink error detected during the execution")
        .means("an NVLink has failed", READ_NVIDIA_LOG),
    row(Cuda, 221, &["CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "cudaErrorJitCompilerNotFound"],
        "PTX JIT compiler library not found")
        .means("the driver's PTX compiler did not load",
            "restore libnvidia-ptxjitcompiler.so.1, which comes with the driver")
        .shows(LoadFailed),
    row(Cuda, 222, &["CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "cudaErrorUnsupportedPtxVersion"],
        "the provided PTX was compiled with an unsupported toolchain")
        .means("the PTX is newer than the driver", "upgrade the driver, or build for this GPU's architecture")
        .shows(CodeTooNew),
    row(Cuda, 223, &["CUDA_ERROR_JIT_COMPILATION_DISABLED", "cudaErrorJitCompilationDisabled"],
        "PTX JIT compilation was disabled")
        .means("only the PTX fits this GPU, and its compiler is turned off",
            "unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT")
        .shows(CodeWrongArch),
    row(Cuda, 224, &["CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY", "cudaErrorUnsupportedExecAffinity"],
        "the provided execution affinity is not supported"),
    row(Cuda, 225, &["CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC", "cudaErrorUnsupportedDevSideSync"],
        "the provided PTX contains unsupported call to cudaDeviceSynchronize"),
    row(Cuda, 226, &["CUDA_ERROR_CONTAINED", "cudaErrorContained"],
        "Invalid access of peer GPU memory over nvlink or a hardware error"),
    row(Cuda, 227, &["CUDA_ERROR_INSUFFICIENT_LOADER_VERSION", "cudaErrorInsufficientLoaderVersion"],
        "Loader version is insufficient for fatbin"),
    row(Cuda, 300, &["CUDA_ERROR_INVALID_SOURCE", "cudaErrorInvalidSource"], "device kernel image is invalid"),
    row(Cuda, 301, &["CUDA_ERROR_FILE_NOT_FOUND", "cudaErrorFileNotFound"], "file not found"),
    row(Cuda, 302, &["CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND", "cudaErrorSharedObjectSymbolNotFound"],
        "shared object symbol not found"),
    row(Cuda, 303, &["CUDA_ERROR_SHARED_OBJECT_INIT_FAILED", "cudaErrorSharedObjectInitFailed"],
        "shared object initialization failed"),
    row(Cuda, 304, &["CUDA_ERROR_OPERATING_SYSTEM", "cudaErrorOperatingSystem"],
        "OS call failed or operation not supported on this OS")
        .means("an operating system call failed", "look for a seccomp filter, a security module or a missing /proc")
        .shows(RuntimeStartFailed),
    row(Cuda, 400, &["CUDA_ERROR_INVALID_HANDLE", "cudaErrorInvalidResourceHandle"], "invalid resource handle"),
    row(Cuda, 401, &["CUDA_ERROR_ILLEGAL_STATE", "cudaErrorIllegalState"],
        "the operation cannot be performed in the present state"),
    row(Cuda, 402, &["CUDA_ERROR_LOSSY_QUERY", "cudaErrorLossyQuery"],
        "attempted introspection would be semantically lossy"),
    row(Cuda, 500, &["CUDA_ERROR_NOT_FOUND", "cudaErrorSymbolNotFound"], "named symbol not found"),
    row(Cuda, 600, &["CUDA_ERROR_NOT_READY", "cudaErrorNotReady"], "device not ready"),
    row(Cuda, 700, &["CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress"],
        "an illegal memory access was encountered")
        .means("a kernel used a bad address",
            "run the program under compute-sanitizer to find the kernel and the line"),
    row(Cuda, 701, &["CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "cudaErrorLaunchOutOfResources"],
        "too many resources requested for launch")
        .means("a kernel's block needs more registers or shared memory than the GPU has", "launch smaller blocks"),
    row(Cuda, 702, &["CUDA_ERROR_LAUNCH_TIMEOUT", "cudaErrorLaunchTimeout"],
        "the launch timed out and was terminated")
        .means("a kernel ran past the display's time limit", "shorten the kernel, or use a GPU with no display"),
    row(Cuda, 703, &["CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING", "cudaErrorLaunchIncompatibleTexturing"],
        "launch uses incompatible texturing mode"),
    row(Cuda, 704, &["CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "cudaErrorPeerAccessAlreadyEnabled"],
        "peer access is already enabled"),
    row(Cuda, 705, &["CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", "cudaErrorPeerAccessNotEnabled"],
        "peer access has not been enabled"),
    row(Cuda, 708, &["CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE", "cudaErrorSetOnActiveProcess"],
        "cannot set while device is active in this process"),
    row(Cuda, 709, &["CUDA_ERROR_CONTEXT_IS_DESTROYED", "cudaErrorContextIsDestroyed"], "context is destroyed"),
    row(Cuda, 710, &["CUDA_ERROR_ASSERT", "cudaErrorAssert"], "device-side assert triggered")
        .means("an assertion in a kernel failed", "set CUDA_LAUNCH_BLOCKING=1 to see which launch it was"),
    row(Cuda, 711, &["CUDA_ERROR_TOO_MANY_PEERS", "cudaErrorTooManyPeers"], "peer mapping resources exhausted"),
    row(Cuda, 712, &["CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "cudaErrorHostMemoryAlreadyRegistered"],
        "part or all of the requested memory range is already mapped"),
    row(Cuda, 713, &["CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "cudaErrorHostMemoryNotRegistered"],
        "pointer does not correspond to a registered memory region"),
    row(Cuda, 714, &["CUDA_ERROR_HARDWARE_STACK_ERROR", "cudaErrorHardwareStackError"], "hardware stack error"),
    row(Cuda, 715, &["CUDA_ERROR_ILLEGAL_INSTRUCTION", "cudaErrorIllegalInstruction"],
        "an illegal instruction was encountered")
        .means("a kernel ran an illegal instruction",
            "run the program under compute-sanitizer to find the kernel and the line"),
    row(Cuda, 716, &["CUDA_ERROR_MISALIGNED_ADDRESS", "cudaErrorMisalignedAddress"], "misaligned address")
        .means("a kernel used a misaligned address",
            "run the program under compute-sanitizer to find the kernel and the line"),
    row(Cuda, 717, &["CUDA_ERROR_INVALID_ADDRESS_SPACE", "cudaErrorInvalidAddressSpace"],
        "operation not supported on global/shared address space"),
    row(Cuda, 718, &["CUDA_ERROR_INVALID_PC", "cudaErrorInvalidPc"], "invalid program counter"),
    row(Cuda, 719, &["CUDA_ERROR_LAUNCH_FAILED", "cudaErrorLaunchFailure"], "unspecified launch failure")
        .means("a kernel crashed", "run the program under compute-sanitizer to find the kernel and the line"),
    row(Cuda, 720, &["CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "cudaErrorCooperativeLaunchTooLarge"],
        "too many blocks in cooperative launch"),
    row(Cuda, 721, &["CUDA_ERROR_TENSOR_MEMORY_LEAK", "cudaErrorTensorMemoryLeak"],
        "tensor memory not completely freed"),
    row(Cuda, 800, &["CUDA_ERROR_NOT_PERMITTED", "cudaErrorNotPermitted"], "operation not permitted"),
    row(Cuda, 801, &["CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported"], "operation not supported"),
    row(Cuda, 802, &["CUDA_ERROR_SYSTEM_NOT_READY", "cudaErrorSystemNotReady"], "system not yet initialized")
        .means("system not yet initialized", "start Fabric Manager, in the driver's own version")
        .shows(RuntimeStartFailed),
    row(Cuda, 803, &["CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "cudaErrorSystemDriverMismatch"],
        "system has unsupported display driver / cuda driver combination")
        .means("the library does not match the kernel module", "install one version of the driver, and reboot")
        .shows(DriverMismatch),
    row(Cuda, 804, &["CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "cudaErrorCompatNotSupportedOnDevice"],
        "forward compatibility was attempted on non supported HW")
        .means("this GPU has no forward compatibility", "take the cuda-compat directory off the search path")
        .shows(DriverMismatch),
    row(Cuda, 805, &["CUDA_ERROR_MPS_CONNECTION_FAILED", "cudaErrorMpsConnectionFailed"],
        "MPS client failed to connect to the MPS control daemon or the MPS server")
        .means("the MPS server cannot be reached", "start the MPS daemon, or unset CUDA_MPS_PIPE_DIRECTORY")
        .shows(RuntimeStartFailed),
    row(Cuda, 806, &["CUDA_ERROR_MPS_RPC_FAILURE", "cudaErrorMpsRpcFailure"],
        "the remote procedural call between the MPS server and the MPS client failed")
        .means("a call to the MPS server failed", "read the MPS server's log, or unset CUDA_MPS_PIPE_DIRECTORY")
        .shows(RuntimeStartFailed),
    row(Cuda, 807, &["CUDA_ERROR_MPS_SERVER_NOT_READY", "cudaErrorMpsServerNotReady"],
        "MPS server is not ready to accept new MPS client requests")
        .means("the MPS server is not ready", "read the MPS server's log, or unset CUDA_MPS_PIPE_DIRECTORY")
        .shows(RuntimeStartFailed),
    row(Cuda, 808, &["CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", "cudaErrorMpsMaxClientsReached"],
        "the hardware resources required to create MPS client have been exhausted")
        .means("the MPS server has no room for another client", "end some of its clients")
        .shows(DeviceBusy),
    row(Cuda, 809, &["CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED", "cudaErrorMpsMaxConnectionsReached"],
        "the hardware resources required to support device connections have been exhausted"),
    row(Cuda, 810, &["CUDA_ERROR_MPS_CLIENT_TERMINATED", "cudaErrorMpsClientTerminated"],
        "the MPS client has been terminated by the server"),
    row(Cuda, 811, &["CUDA_ERROR_CDP_NOT_SUPPORTED", "cudaErrorCdpNotSupported"],
        "is using CUDA Dynamic Parallelism, but the current configuration, like MPS, does not support it"),
    row(Cuda, 812, &["CUDA_ERROR_CDP_VERSION_MISMATCH", "cudaErrorCdpVersionMismatch"],
        "unsupported interaction between different versions of CUDA Dynamic Parallelism"),
    row(Cuda, 900, &["CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "cudaErrorStreamCaptureUnsupported"],
        "operation not permitted when stream is capturing"),
    row(Cuda, 901, &["CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "cudaErrorStreamCaptureInvalidated"],
        "operation failed due to a previous error during capture"),
    row(Cuda, 902, &["CUDA_ERROR_STREAM_CAPTURE_MERGE", "cudaErrorStreamCaptureMerge"],
        "operation would result in a merge of separate capture sequences"),
    row(Cuda, 903, &["CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "cudaErrorStreamCaptureUnmatched"],
        "capture was not ended in the same stream as it began"),
    row(Cuda, 904, &["CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "cudaErrorStreamCaptureUnjoined"],
        "capturing stream has unjoined work"),
    row(Cuda, 905, &["CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "cudaErrorStreamCaptureIsolation"],
        "dependency created on uncaptured work in another stream"),
    row(Cuda, 906, &["CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "cudaErrorStreamCaptureImplicit"],
        "operation would make the legacy stream depend on a capturing blocking stream"),
    row(Cuda, 907, &["CUDA_ERROR_CAPTURED_EVENT", "cudaErrorCapturedEvent"],
        "operation not permitted on an event last recorded in a capturing stream"),
    row(Cuda, 908, &["CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "cudaErrorStreamCaptureWrongThread"],
        "attempt to terminate a thread-local capture sequence from another thread"),
    row(Cuda, 909, &["CUDA_ERROR_TIMEOUT", "cudaErrorTimeout"], "wait operation timed out"),
    row(Cuda, 910, &["CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "cudaErrorGraphExecUpdateFailure"],
        "the graph update was not performed because it included changes which violated constraints specific to"),
    row(Cuda, 911, &["CUDA_ERROR_EXTERNAL_DEVICE", "cudaErrorExternalDevice"],
        "an async error has occured in external entity outside of CUDA"),
    row(Cuda, 912, &["CUDA_ERROR_INVALID_CLUSTER_SIZE", "cudaErrorInvalidClusterSize"],
        "a kernel launch error has occurred due to cluster misconfiguration"),
    row(Cuda, 913, &["CUDA_ERROR_FUNCTION_NOT_LOADED", "cudaErrorFunctionNotLoaded"],
        "the function handle is not loaded when calling an API that requires a loaded function"),
    row(Cuda, 914, &["CUDA_ERROR_INVALID_RESOURCE_TYPE", "cudaErrorInvalidResourceType"],
        "one or more resources passed in are not valid resource types for the operation"),
    row(Cuda, 915, &["CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION", "cudaErrorInvalidResourceConfiguration"],
        "one or more resources are insufficient or non-applicable for the operation"),
    row(Cuda, 916, &["CUDA_ERROR_KEY_ROTATION"], "an error happened during the key rotation sequence"),
    row(Cuda, 917, &["CUDA_ERROR_STREAM_DETACHED", "cudaErrorStreamDetached"],
        "API call not permitted since the green context associated with the stream has been destroyed"),
    row(Cuda, 918, &["CUDA_ERROR_GRAPH_RECAPTURE_FAILURE", "cudaErrorGraphRecaptureFailure"],
        "recapturing to the source graph failed and had to be terminated"),
    row(Cuda, 919, &["CUDA_ERROR_FABRIC_NOT_READY", "cudaErrorFabricNotReady"],
        "GPU fabric is not ready within the probe wait budget; application may retry (see"),
    row(Cuda, 999, &["CUDA_ERROR_UNKNOWN", "cudaErrorUnknown"], "unknown error")
        .means("unknown error", "check that /dev/nvidia-uvm works; after a suspend, reload the module nvidia_uvm")
        .shows(RuntimeStartFailed),

    row(Hip, 1, &["hipErrorInvalidValue"], "invalid argument"),
    row(Hip, 2, &["hipErrorOutOfMemory", "hipErrorMemoryAllocation"], "out of memory")
        .means("out of memory", "use less GPU memory, or end the other processes that hold it"),
    row(Hip, 3, &["hipErrorNotInitialized", "hipErrorInitializationError"], "initialization error"),
    row(Hip, 4, &["hipErrorDeinitialized"], "driver shutting down"),
    row(Hip, 5, &["hipErrorProfilerDisabled"], "profiler disabled while using external profiling tool"),
    row(Hip, 6, &["hipErrorProfilerNotInitialized"], "profiler is not initialized"),
    row(Hip, 7, &["hipErrorProfilerAlreadyStarted"], "profiler already started"),
    row(Hip, 8, &["hipErrorProfilerAlreadyStopped"], "profiler already stopped"),
    row(Hip, 9, &["hipErrorInvalidConfiguration"], "invalid configuration argument")
        .means("a kernel's grid or block is larger than the GPU allows, or empty",
            "check the launch's sizes: a block has at most 1,024 threads"),
    row(Hip, 12, &["hipErrorInvalidPitchValue"], "invalid pitch argument"),
    row(Hip, 13, &["hipErrorInvalidSymbol"], "invalid device symbol"),
    row(Hip, 17, &["hipErrorInvalidDevicePointer"], "invalid device pointer"),
    row(Hip, 21, &["hipErrorInvalidMemcpyDirection"], "invalid copy direction for memcpy"),
    row(Hip, 35, &["hipErrorInsufficientDriver"], "driver version is insufficient for runtime version")
        .means("HIP found no working HSA runtime or kernel driver", READ_AMD_LOG)
        .shows(RuntimeStartFailed),
    row(Hip, 52, &["hipErrorMissingConfiguration"], "__global__ function call is not configured"),
    row(Hip, 53, &["hipErrorPriorLaunchFailure"], "unspecified launch failure in prior launch"),
    row(Hip, 98, &["hipErrorInvalidDeviceFunction"], "invalid device function")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Hip, 100, &["hipErrorNoDevice"], "no ROCm-capable device is detected")
        .means("HIP found no GPU", READ_AMD_LOG)
        .shows(RuntimeStartFailed),
    row(Hip, 101, &["hipErrorInvalidDevice"], "invalid device ordinal")
        .means("invalid device ordinal", "ask only for GPUs that the visibility variables leave"),
    row(Hip, 200, &["hipErrorInvalidImage"], "device kernel image is invalid")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Hip, 201, &["hipErrorInvalidContext"], "invalid device context"),
    row(Hip, 202, &["hipErrorContextAlreadyCurrent"], "context is already current context"),
    row(Hip, 205, &["hipErrorMapFailed"], "mapping of buffer object failed"),
    row(Hip, 206, &["hipErrorUnmapFailed"], "unmapping of buffer object failed"),
    row(Hip, 207, &["hipErrorArrayIsMapped"], "array is mapped"),
    row(Hip, 208, &["hipErrorAlreadyMapped"], "resource already mapped"),
    row(Hip, 209, &["hipErrorNoBinaryForGpu"], "no kernel image is available for execution on the device")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Hip, 210, &["hipErrorAlreadyAcquired"], "resource already acquired"),
    row(Hip, 211, &["hipErrorNotMapped"], "resource not mapped"),
    row(Hip, 212, &["hipErrorNotMappedAsArray"], "resource not mapped as array"),
    row(Hip, 213, &["hipErrorNotMappedAsPointer"], "resource not mapped as pointer"),
    row(Hip, 214, &["hipErrorECCNotCorrectable"], "uncorrectable ECC error encountered"),
    row(Hip, 215, &["hipErrorUnsupportedLimit"], "limit is not supported on this architecture"),
    row(Hip, 216, &["hipErrorContextAlreadyInUse"], "exclusive-thread device already in use by a different thread"),
    row(Hip, 217, &["hipErrorPeerAccessUnsupported"], "peer access is not supported between these two devices"),
    row(Hip, 218, &["hipErrorInvalidKernelFile"], "invalid kernel file"),
    row(Hip, 219, &["hipErrorInvalidGraphicsContext"], "invalid OpenGL or DirectX context"),
    row(Hip, 300, &["hipErrorInvalidSource"], "device kernel image is invalid"),
    row(Hip, 301, &["hipErrorFileNotFound"], "file not found"),
    row(Hip, 302, &["hipErrorSharedObjectSymbolNotFound"], "shared object symbol not found"),
    row(Hip, 303, &["hipErrorSharedObjectInitFailed"], "shared object initialization failed"),
    row(Hip, 304, &["hipErrorOperatingSystem"], "OS call failed or operation not supported on this OS"),
    row(Hip, 400, &["hipErrorInvalidHandle", "hipErrorInvalidResourceHandle"], "invalid resource handle"),
    row(Hip, 401, &["hipErrorIllegalState"], "the operation cannot be performed in the present state"),
    row(Hip, 500, &["hipErrorNotFound"], "named symbol not found"),
    row(Hip, 600, &["hipErrorNotReady"], "device not ready"),
    row(Hip, 700, &["hipErrorIllegalAddress"], "an illegal memory access was encountered")
        .means("a kernel used a bad address", "run the program under rocgdb to find the kernel and the line"),
    row(Hip, 701, &["hipErrorLaunchOutOfResources"], "too many resources requested for launch"),
    row(Hip, 702, &["hipErrorLaunchTimeOut"], "the launch timed out and was terminated"),
    row(Hip, 704, &["hipErrorPeerAccessAlreadyEnabled"], "peer access is already enabled"),
    row(Hip, 705, &["hipErrorPeerAccessNotEnabled"], "peer access has not been enabled"),
    row(Hip, 708, &["hipErrorSetOnActiveProcess"], "cannot set while device is active in this process"),
    row(Hip, 709, &["hipErrorContextIsDestroyed"], "context is destroyed"),
    row(Hip, 710, &["hipErrorAssert"], "device-side assert triggered"),
    row(Hip, 712, &["hipErrorHostMemoryAlreadyRegistered"],
        "part or all of the requested memory range is already mapped"),
    row(Hip, 713, &["hipErrorHostMemoryNotRegistered"], "pointer does not correspond to a registered memory region"),
    row(Hip, 719, &["hipErrorLaunchFailure"], "unspecified launch failure")
        .means("a kernel crashed", "run the program under rocgdb to find the kernel and the line"),
    row(Hip, 720, &["hipErrorCooperativeLaunchTooLarge"], "too many blocks in cooperative launch"),
    row(Hip, 801, &["hipErrorNotSupported"], "operation not supported"),
    row(Hip, 900, &["hipErrorStreamCaptureUnsupported"], "operation not permitted when stream is capturing"),
    row(Hip, 901, &["hipErrorStreamCaptureInvalidated"], "operation failed due to a previous error during capture"),
    row(Hip, 902, &["hipErrorStreamCaptureMerge"], "operation would result in a merge of separate capture sequences"),
    row(Hip, 903, &["hipErrorStreamCaptureUnmatched"], "capture was not ended in the same stream as it began"),
    row(Hip, 904, &["hipErrorStreamCaptureUnjoined"], "capturing stream has unjoined work"),
    row(Hip, 905, &["hipErrorStreamCaptureIsolation"], "dependency created on uncaptured work in another stream"),
    row(Hip, 906, &["hipErrorStreamCaptureImplicit"],
        "operation would make the legacy stream depend on a capturing blocking stream"),
    row(Hip, 907, &["hipErrorCapturedEvent"],
        "operation not permitted on an event last recorded in a capturing stream"),
    row(Hip, 908, &["hipErrorStreamCaptureWrongThread"],
        "attempt to terminate a thread-local capture sequence from another thread"),
    row(Hip, 910, &["hipErrorGraphExecUpdateFailure"],
        "the graph update was not performed because it included changes which violated constraints specific to"),
    row(Hip, 999, &["hipErrorUnknown"], "unknown error"),
    row(Hip, 1052, &["hipErrorRuntimeMemory"], "runtime memory call returned error"),
    row(Hip, 1053, &["hipErrorRuntimeOther"], "runtime call other than memory returned error"),

    row(Hsa, 40, &["HSA_STATUS_ERROR_INVALID_MEMORY_POOL"], "The memory pool is invalid"),
    row(Hsa, 41, &["HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"],
        "The agent attempted to access memory beyond the largest legal address")
        .means("a kernel used a bad address", "run the program under rocgdb to find the kernel and the line"),
    row(Hsa, 42, &["HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"],
        "The agent attempted to execute an illegal shader instruction")
        .means("a kernel ran an illegal instruction", "unset HSA_OVERRIDE_GFX_VERSION, or use a build for this GPU"),
    row(Hsa, 43, &["HSA_STATUS_ERROR_MEMORY_FAULT"], "Agent attempted to access an inaccessible address")
        .means("a kernel used a bad address", "run the program under rocgdb to find the kernel and the line"),
    row(Hsa, 45, &["HSA_STATUS_ERROR_OUT_OF_REGISTERS"],
        "Kernel has requested more VGPRs than are available on this agent"),
    row(Hsa, 46, &["HSA_STATUS_ERROR_RESOURCE_BUSY"], ""),
    row(Hsa, 0x1000, &["HSA_STATUS_ERROR"], "A generic error has occurred")
        .means("a generic error", READ_AMD_LOG)
        .shows(RuntimeStartFailed),
    row(Hsa, 0x1001, &["HSA_STATUS_ERROR_INVALID_ARGUMENT"],
        "One of the actual arguments does not meet a precondition stated in the documentation of the"),
    row(Hsa, 0x1002, &["HSA_STATUS_ERROR_INVALID_QUEUE_CREATION"], "The requested queue creation is not valid"),
    row(Hsa, 0x1003, &["HSA_STATUS_ERROR_INVALID_ALLOCATION"], "The requested allocation is not valid"),
    row(Hsa, 0x1004, &["HSA_STATUS_ERROR_INVALID_AGENT"], "The agent is invalid"),
    row(Hsa, 0x1005, &["HSA_STATUS_ERROR_INVALID_REGION"], "The memory region is invalid"),
    row(Hsa, 0x1006, &["HSA_STATUS_ERROR_INVALID_SIGNAL"], "The signal is invalid"),
    row(Hsa, 0x1007, &["HSA_STATUS_ERROR_INVALID_QUEUE"], "The queue is invalid"),
    row(Hsa, 0x1008, &["HSA_STATUS_ERROR_OUT_OF_RESOURCES"],
        "The runtime failed to allocate the necessary resources")
        .means("out of resources, as it says of any trouble with the driver", READ_AMD_LOG)
        .shows(RuntimeStartFailed),
    row(Hsa, 0x1009, &["HSA_STATUS_ERROR_INVALID_PACKET_FORMAT"], "The AQL packet is malformed"),
    row(Hsa, 0x100a, &["HSA_STATUS_ERROR_RESOURCE_FREE"], "An error has been detected while releasing a resource"),
    row(Hsa, 0x100b, &["HSA_STATUS_ERROR_NOT_INITIALIZED"],
        "An API other than hsa_init has been invoked while the reference count of the HSA runtime is zero"),
    row(Hsa, 0x100c, &["HSA_STATUS_ERROR_REFCOUNT_OVERFLOW"],
        "The maximum reference count for the object has been reached"),
    row(Hsa, 0x100d, &["HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS"],
        "The arguments passed to a functions are not compatible"),
    row(Hsa, 0x100e, &["HSA_STATUS_ERROR_INVALID_INDEX"], "The index is invalid"),
    row(Hsa, 0x100f, &["HSA_STATUS_ERROR_INVALID_ISA"], "The instruction set architecture is invalid")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Hsa, 0x1010, &["HSA_STATUS_ERROR_INVALID_CODE_OBJECT"], "The code object is invalid"),
    row(Hsa, 0x1011, &["HSA_STATUS_ERROR_INVALID_EXECUTABLE"], "The executable is invalid"),
    row(Hsa, 0x1012, &["HSA_STATUS_ERROR_FROZEN_EXECUTABLE"], "The executable is frozen"),
    row(Hsa, 0x1013, &["HSA_STATUS_ERROR_INVALID_SYMBOL_NAME"], "There is no symbol with the given name"),
    row(Hsa, 0x1014, &["HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED"], "The variable is already defined"),
    row(Hsa, 0x1015, &["HSA_STATUS_ERROR_VARIABLE_UNDEFINED"], "The variable is undefined"),
    row(Hsa, 0x1016, &["HSA_STATUS_ERROR_EXCEPTION"], "An HSAIL operation resulted in a hardware exception")
        .means("a kernel crashed", "run the program under rocgdb to find the kernel and the line"),
    row(Hsa, 0x1017, &["HSA_STATUS_ERROR_INVALID_ISA_NAME"], "The instruction set architecture name is invalid"),
    row(Hsa, 0x1018, &["HSA_STATUS_ERROR_INVALID_CODE_SYMBOL"], "The code object symbol is invalid"),
    row(Hsa, 0x1019, &["HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL"], "The executable symbol is invalid"),
    row(Hsa, 0x1020, &["HSA_STATUS_ERROR_INVALID_FILE"], "The file descriptor is invalid"),
    row(Hsa, 0x1021, &["HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER"], "The code object reader is invalid"),
    row(Hsa, 0x1022, &["HSA_STATUS_ERROR_INVALID_CACHE"], "The cache is invalid"),
    row(Hsa, 0x1023, &["HSA_STATUS_ERROR_INVALID_WAVEFRONT"], "The wavefront is invalid"),
    row(Hsa, 0x1024, &["HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP"], "The signal group is invalid"),
    row(Hsa, 0x1025, &["HSA_STATUS_ERROR_INVALID_RUNTIME_STATE"],
        "The HSA runtime is not in the configuration state"),
    row(Hsa, 0x1026, &["HSA_STATUS_ERROR_FATAL"], "The queue received an error that may require process termination"),

    row(Nvml, 1, &["NVML_ERROR_UNINITIALIZED"], "Uninitialized"),
    row(Nvml, 2, &["NVML_ERROR_INVALID_ARGUMENT"], "Invalid Argument"),
    row(Nvml, 3, &["NVML_ERROR_NOT_SUPPORTED"], "Not Supported"),
    row(Nvml, 4, &["NVML_ERROR_NO_PERMISSION"], "Insufficient Permissions")
        .means("this user may not open the GPU", "let this user read and write /dev/nvidia*")
        .shows(DeviceAccessDenied),
    row(Nvml, 6, &["NVML_ERROR_NOT_FOUND"], "Not Found"),
    row(Nvml, 8, &["NVML_ERROR_INSUFFICIENT_POWER"], "Insufficient External Power"),
    row(Nvml, 9, &["NVML_ERROR_DRIVER_NOT_LOADED"], "Driver Not Loaded")
        .means("the kernel driver is not loaded", "load the driver: modprobe nvidia")
        .shows(DeviceMissing),
    row(Nvml, 12, &["NVML_ERROR_LIBRARY_NOT_FOUND"], "NVML Shared Library Not Found")
        .means("NVML did not load", "restore libnvidia-ml.so.1, which comes with the driver")
        .shows(LoadFailed),
    row(Nvml, 13, &["NVML_ERROR_FUNCTION_NOT_FOUND"], "Function Not Found"),
    row(Nvml, 15, &["NVML_ERROR_GPU_IS_LOST"], "GPU is lost")
        .means("the GPU has fallen off the bus", READ_NVIDIA_LOG),
    row(Nvml, 16, &["NVML_ERROR_RESET_REQUIRED"], "GPU requires restart")
        .means("the GPU needs a reset", READ_NVIDIA_LOG),
    row(Nvml, 17, &["NVML_ERROR_OPERATING_SYSTEM"], "GPU access blocked by the operating system")
        .means("a cgroup or a sandbox blocks the GPU", "give the container or the job a GPU")
        .shows(DeviceAccessDenied),
    row(Nvml, 18, &["NVML_ERROR_LIB_RM_VERSION_MISMATCH"], "Driver/library version mismatch")
        .means("NVML does not match the kernel module", "install one version of the driver, and reboot")
        .shows(DriverMismatch),
    row(Nvml, 999, &["NVML_ERROR_UNKNOWN"], "Unknown Error"),

    row(Cublas, 1, &["CUBLAS_STATUS_NOT_INITIALIZED"], "the library was not initialized"),
    row(Cublas, 3, &["CUBLAS_STATUS_ALLOC_FAILED"], "the resource allocation failed")
        .means("out of memory", "use less GPU memory, or end the other processes that hold it"),
    row(Cublas, 7, &["CUBLAS_STATUS_INVALID_VALUE"], "an unsupported value or parameter was passed to the function"),
    row(Cublas, 8, &["CUBLAS_STATUS_ARCH_MISMATCH"],
        "the function requires an architectural feature absent from the device")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Cublas, 11, &["CUBLAS_STATUS_MAPPING_ERROR"], "an access to GPU memory space failed"),
    row(Cublas, 13, &["CUBLAS_STATUS_EXECUTION_FAILED"], "the function failed to launch on the GPU"),
    row(Cublas, 14, &["CUBLAS_STATUS_INTERNAL_ERROR"], "an internal operation failed"),
    row(Cublas, 15, &["CUBLAS_STATUS_NOT_SUPPORTED"], "the requested functionality is not supported"),

    row(Cudnn, 1001, &["CUDNN_STATUS_NOT_INITIALIZED"], ""),
    row(Cudnn, 1002, &["CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", "CUDNN_STATUS_VERSION_MISMATCH"], "")
        .means("cuDNN's parts are of different releases", "take the other cuDNN off the search path")
        .shows(MixedInstalls),
    row(Cudnn, 1008, &["CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED"], "")
        .means("a part of cuDNN did not load", "keep all of cuDNN's parts in one directory, of one release")
        .shows(LoadFailed),
    row(Cudnn, 2000, &["CUDNN_STATUS_BAD_PARAM"], ""),
    row(Cudnn, 3000, &["CUDNN_STATUS_NOT_SUPPORTED"], ""),
    row(Cudnn, 3007, &["CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH", "CUDNN_STATUS_ARCH_MISMATCH"], "")
        .means("the device code was not built for this GPU", "use a build for this GPU's architecture")
        .shows(CodeWrongArch),
    row(Cudnn, 3008, &["CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING"], ""),
    row(Cudnn, 3009, &["CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE"], ""),
    row(Cudnn, 4000, &["CUDNN_STATUS_INTERNAL_ERROR"], ""),
    row(Cudnn, 4003, &["CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", "CUDNN_STATUS_ALLOC_FAILED"], ""),
    row(Cudnn, 4004, &["CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"], "")
        .means("out of memory", "use less GPU memory, or end the other processes that hold it"),
    row(Cudnn, 5000, &["CUDNN_STATUS_EXECUTION_FAILED"], ""),
    row(Cudnn, 5001, &["CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER"], ""),
    row(Cudnn, 5002, &["CUDNN_STATUS_EXECUTION_FAILED_CUBLAS"], ""),
    row(Cudnn, 5003, &["CUDNN_STATUS_EXECUTION_FAILED_CUDART"], ""),

    row(Nccl, 1, &["ncclUnhandledCudaError"], "unhandled cuda error")
        .means("a CUDA call in NCCL failed", "set NCCL_DEBUG=WARN to see which"),
    row(Nccl, 2, &["ncclSystemError"], "unhandled system error")
        .means("a system call in NCCL failed", "set NCCL_DEBUG=WARN to see which; in a container, enlarge /dev/shm"),
    row(Nccl, 3, &["ncclInternalError"], "internal error"),
    row(Nccl, 4, &["ncclInvalidArgument"], "invalid argument"),
    row(Nccl, 5, &["ncclInvalidUsage"], "invalid usage")
        .means("NCCL was used wrongly, as by two ranks on one GPU", "set NCCL_DEBUG=WARN to see how"),
    row(Nccl, 6, &["ncclRemoteError"], "remote process exited or there was a network error"),

    row(Nvrtc, 1, &["NVRTC_ERROR_OUT_OF_MEMORY"], ""),
    row(Nvrtc, 2, &["NVRTC_ERROR_PROGRAM_CREATION_FAILURE"], ""),
    row(Nvrtc, 3, &["NVRTC_ERROR_INVALID_INPUT"], ""),
    row(Nvrtc, 4, &["NVRTC_ERROR_INVALID_PROGRAM"], ""),
    row(Nvrtc, 5, &["NVRTC_ERROR_INVALID_OPTION"], "")
        .means("NVRTC refused an option, such as an architecture that it does not know",
            "use an NVRTC that knows this GPU"),
    row(Nvrtc, 6, &["NVRTC_ERROR_COMPILATION"], ""),
    row(Nvrtc, 7, &["NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"], "")
        .means("NVRTC's builtins did not load", "keep libnvrtc-builtins beside libnvrtc, of the same release")
        .shows(LoadFailed),
    row(Nvrtc, 11, &["NVRTC_ERROR_INTERNAL_ERROR"], ""),

    row(Cupti, 35, &["CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"], "")
        .means("the driver keeps the GPU's performance counters for administrators", ALLOW_COUNTERS)
        .shows(ProfilerDenied),
    row(Cupti, 39, &["CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"], "")
        .means("two profilers are in one process, and CUPTI takes only one subscriber", ONE_PROFILER)
        .shows(ProfilerConflict),
];
