using System;
using System.Collections.Generic;

namespace Reckon
{
    internal static class ListExtensions
    {
        /// <summary>Removes an item, and puts the last in its place.</summary>
        public static void RemoveBySwapping<T>(this List<T> list, int index)
        {
            list[index] = list[list.Count - 1];
            list.RemoveAt(list.Count - 1);
        }

        /// <summary>Sorts a list that is nearly in order. Unlike List.Sort, it is stable, and allocates on no runtime.</summary>
        public static void SortByInsertion<T>(this List<T> list, Func<T, T, bool> isBefore)
        {
            for (int i = 1; i < list.Count; i++)
            {
                T item = list[i];
                int at = i;
                for (; at > 0 && isBefore(item, list[at - 1]); at--)
                {
                    list[at] = list[at - 1];
                }
                list[at] = item;
            }
        }
    }
}
