# Packs a tree from packaging/stage. packaging/build defines tree, the version and the release.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_filedigest_algorithm 8
%global _binary_payload w6.gzdio
%global units fairsync.service fairsync-agent.service

Name: fairsync
Version: %{fairsync_version}
Release: %{fairsync_release}
Summary: Declarative, git-driven fairshare across clusters
License: MIT OR Apache-2.0
AutoReqProv: no
Requires(post): shadow-utils coreutils
Recommends: ca-certificates

%description
fairsync follows a policy repository and the accounting records, works out
each group's Slurm priority, HTCondor quota, shared nodes or core limit,
writes what differs, and can explain every number.

%install
cp -a "%{tree}/." "%{buildroot}"

%post
/usr/lib/fairsync/add-user || exit 1
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi

%preun
if [ "$1" -eq 0 ]; then
  systemctl --no-reload --quiet disable %{units} fairsync-collector@.service || :
  if [ -d /run/systemd/system ]; then
    systemctl stop %{units} 'fairsync-collector@*.service' || :
  fi
fi

%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" -ge 1 ]; then
    systemctl try-restart %{units} 'fairsync-collector@*.service' || :
  fi
fi

%files
%defattr(-,root,root,-)
%dir /etc/fairsync
%dir /etc/fairsync/policy
%config(noreplace) /etc/fairsync/*.*
/usr/bin/fairsync
/usr/lib/fairsync
/usr/lib/systemd/system/*
/usr/share/fairsync
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/fairsync
%doc /usr/share/man/man1/*
%license /usr/share/licenses/fairsync
