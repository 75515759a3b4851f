# What rootless podman tolerates. Containers inherit all of it, since they run inside the service.
# docs/nixos.md lists what it does not tolerate, and checks/systemd tries a change.
{
  LockPersonality = true;
  PrivateIPC = true;
  PrivateTmp = true;
  ProtectClock = true;
  ProtectHome = true;
  ProtectKernelModules = true;
  ProtectProc = "invisible";
  ProtectSystem = "strict";
  RemoveIPC = true;
  RestrictAddressFamilies = "AF_UNIX AF_INET AF_INET6 AF_NETLINK";
  RestrictRealtime = true;
  SystemCallArchitectures = "native";
  SystemCallErrorNumber = "EPERM";
  SystemCallFilter = "~@clock @cpu-emulation @module @obsolete @raw-io @reboot @swap";
  DevicePolicy = "closed";
  # For pasta, which gives a shell its network.
  DeviceAllow = "/dev/net/tun rw";
}
