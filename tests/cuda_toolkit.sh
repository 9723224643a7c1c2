#!/bin/sh
# What build-aux/cuda-toolkit makes of other machines' toolkits and GPUs, which two small scripts imitate.
set -eu
script=$(dirname "$0")/../build-aux/cuda-toolkit
work=$(readlink -f "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
PATH=$work/bin:$PATH
status=0

mkdir "$work/bin"
cat >"$work/bin/nvcc" <<'END'
#!/bin/sh
case $1 in
--version) echo "Cuda compilation tools, release 12.4, V12.4.131" ;;
--list-gpu-arch) printf 'compute_%s\n' $KNOWN ;;
--dryrun) printf '#$ %s\n' "TOP=$TOP" "INCLUDES=\"-I$TOP/include\" " "LIBRARIES= \"-L$TOP/lib64/stubs\" \"-L$TOP/lib64\"" >&2 ;;
esac
END
cat >"$work/bin/nvidia-smi" <<'END'
#!/bin/sh
if [ -n "$GPUS" ]; then printf '%s\n' $GPUS; else echo "No devices were found" && exit 6; fi
END
chmod +x "$work"/bin/*

# expect ANSWER QUESTION...
expect() {
  wanted=$1 && shift
  got=$(sh "$script" nvcc "$@" | sed 's/-gencode=arch=compute_//g; s/,code=/:/g')
  if [ "$got" != "$wanted" ]; then
    echo "$* gave \"$got\", not \"$wanted\", with the GPUs \"$GPUS\" and the architectures $KNOWN"
    status=1
  fi
}

expect_native() { GPUS=$1 && expect "$2" architectures native; }

export KNOWN='50 52 53 60 61 62 70 72 75 80 86 87 89 90' GPUS='' TOP=''
expect 12.4 release
expect '75 80 86 90' architectures ''
expect_native '' 75
expect_native 8.9 89
expect_native 12.0 90
expect_native 7.0 75
expect_native '8.6 6.1 8.6 7.5' '75 86'
expect_native '[N/A]' 75

KNOWN='75 80 86 87 88 89 90 100 110 103 120 121'
expect '75 80 86 90 100 120' architectures ''
expect '80 90 90a 100' architectures 100,90a,80,90
expect_native 6.1 75
expect_native '11.0 10.7' '103 110'

expect '90:sm_90 90:compute_90' gencode 90
expect '86:sm_86 90:sm_90 100:sm_100 100:compute_100 120:sm_120 120:compute_120' gencode '86 90 100 120'
expect '75:sm_75 75:compute_75 86:sm_86 90a:sm_90a 90a:compute_90a' gencode '75 86 90a'

# conda keeps the toolkit's root under targets/, and another toolkit's headers may lie beside bin/.
TOP=$work/bin/../targets/x86_64-linux
mkdir -p "$TOP/include" "$TOP/lib" "$work/include"
expect '' headers
touch "$TOP/include/cuda_runtime_api.h" "$work/include/cuda_runtime_api.h" "$TOP/lib/libcudart_static.a"
expect "$work/targets/x86_64-linux/include" headers
expect "$work/targets/x86_64-linux/lib" libraries
mv "$TOP/lib" "$TOP/lib64"
expect "$work/targets/x86_64-linux/lib64" libraries
exit $status
