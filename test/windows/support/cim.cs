// `Get-CimInstance Win32_Process` for Wine, which has no CIM. It gives Wine's real processes, with the properties that the
// router reads and the types that Microsoft documents for them.
// If CIM_CONTROL names a folder, each run adds its process id to `runs` there, waits while it has `hold`, and fails if it has `fail`.
using System;
using System.Diagnostics;
using System.IO;
using System.Management.Automation;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

public class Win32Process {
  public uint ProcessId, ParentProcessId;
  public ulong WorkingSetSize;
  public DateTime? CreationDate;
  internal IntPtr handle;
  internal long peb;

  [DllImport("kernel32")]
  static extern bool ReadProcessMemory(IntPtr process, long address, byte[] bytes, long size, IntPtr read);

  byte[] Read(long address, int size) {
    var bytes = new byte[size];
    ReadProcessMemory(handle, address, bytes, size, IntPtr.Zero);
    return bytes;
  }

  // It is read only when asked for, because Wine's server may crash on the memory of a process that is ending.
  // The offsets are those of PEB.ProcessParameters and of its CommandLine on x64.
  public string CommandLine {
    get {
      if (peb == 0) return null;
      var line = Read(BitConverter.ToInt64(Read(peb + 0x20, 8)) + 0x70, 16);
      return Encoding.Unicode.GetString(Read(BitConverter.ToInt64(line, 8), BitConverter.ToUInt16(line)));
    }
  }
}

[Cmdlet("Get", "CimInstance")]
public class GetCimInstance : Cmdlet {
  [Parameter(Position = 0, Mandatory = true), ValidateSet("Win32_Process")]
  public string ClassName { get; set; }

  [DllImport("ntdll")]
  static extern int NtQueryInformationProcess(IntPtr process, int kind, long[] facts, int size, IntPtr written);

  // Their handles close when they are collected.
  static Process[] listed;

  static void Obey(string folder) {
    File.AppendAllText(Path.Join(folder, "runs"), Environment.ProcessId + "\n");
    while (File.Exists(Path.Join(folder, "hold"))) Thread.Sleep(50);
    if (File.Exists(Path.Join(folder, "fail"))) throw new IOException("The RPC server is unavailable.");
  }

  protected override void ProcessRecord() {
    var control = Environment.GetEnvironmentVariable("CIM_CONTROL");
    if (control != null) Obey(control);
    // Windows lists its idle process too, which has neither a start nor a command line.
    WriteObject(new Win32Process());
    foreach (var process in listed = Process.GetProcesses()) {
      Win32Process row;
      try {
        var facts = new long[6];
        NtQueryInformationProcess(process.Handle, 0, facts, 48, IntPtr.Zero);
        row = new Win32Process {
          ProcessId = (uint)process.Id,
          ParentProcessId = (uint)facts[5],
          WorkingSetSize = (ulong)process.WorkingSet64,
          CreationDate = process.StartTime,
          handle = process.Handle,
          peb = facts[1],
        };
      } catch (SystemException) {
        // It has ended since it was listed.
        continue;
      }
      WriteObject(row);
    }
  }
}
