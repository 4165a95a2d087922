# packaging/release.sh fills in the address and checksum of a release's source archive.
class Agentwire < Formula
  desc "Lets coding agents reach their person, by voice"
  homepage "@HOMEPAGE@"
  url "@URL@"
  sha256 "@SHA256@"
  license any_of: ["MIT", "Apache-2.0"]

  depends_on "rust" => :build
  depends_on "espeak-ng"

  def install
    system "cargo", "install", *std_cargo_args
    generate_completions_from_executable(bin/"agentwire", "completions")
    system bin/"agentwire", "man", "--out", man1
  end

  def caveats
    "Run `agentwire setup` to start the daemon and connect your agents."
  end

  test do
    ENV["AGENTWIRE_HOME"] = testpath/"home"
    (testpath/"home/config.yaml").write "tts: {backend: none}\n"
    system bin/"agentwire", "daemon", "start"
    assert_match "discarded", shell_output("#{bin}/agentwire say --json hello")
  ensure
    system bin/"agentwire", "daemon", "stop"
  end
end
