using System;

namespace Reckon.Tests
{
    /// <summary>Checks that the checks can fail, on each runtime.</summary>
    internal static class RunnerTests
    {
        [Test]
        public static void AnAllocationIsSeen()
        {
            Assert.NoAllocation(() => { });
            Assert.Throws<AssertionException>(() => Assert.NoAllocation(() => GC.KeepAlive(new byte[1])));
        }

        [Test]
        public static void TheFuzzerFindsAnUncheckedIndexAndAnUncheckedSize()
        {
            byte[][] examples = { new byte[] { 1, 2, 3 } };
            Assert.Throws<AssertionException>(() => Fuzzer.Run(examples, data => GC.KeepAlive(data[data[0]])));
            Assert.Throws<AssertionException>(() => Fuzzer.Run(examples, data => GC.KeepAlive(new byte[data.Length > 0 ? data[0] << 14 : 0])));
        }

        [Test]
        public static void JsonIsRead()
        {
            Json value = Json.Parse("{\"a\": [1, -2.5e1, \"x\\\"\\u00e9\\n\", {}], \"b\": true}");
            Assert.Equal(-25.0, value["a"][1].AsDouble);
            Assert.Equal("x\"\u00e9\n", value["a"][2].Text);
            Assert.True(value["b"].AsBool && value["c"].IsNull);
        }
    }
}
