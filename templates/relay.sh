#!/bin/sh
# uv and PyPI refuse a console script of this name, so the one that this runs has another.
script=@SCRIPT@
case $0 in */*) own=$0 ;; *) own=./$0 ;; esac
# Links are followed one at a time, since uv may install this very file as a link into its cache.
while [ ! -e "${own%/*}/$script" ] && [ -L "$own" ]; do
  link=$(command -p readlink -- "$own") || exit 127
  case $link in /*) own=$link ;; *) own=${own%/*}/$link ;; esac
done
_ROCM_SDK_CALLED_AS=$0 exec "${own%/*}/$script" "$@"
