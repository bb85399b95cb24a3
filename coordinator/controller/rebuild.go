package controller

import (
	"maps"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/netio"
)

// Rebuild writes, in dir, the metadata of a lone node whose log is damaged. old is what could be
// read of that. It returns why each topic that is left out was refused. It blocks.
func Rebuild(fs netio.FS, dir string, id raftlog.Identity, dirs []metadata.DirID, old *quorum.Inspection, found []metadata.FoundTopic) (map[metadata.TopicID]*metadata.Error, error) {
	for i := range found {
		t := &found[i]
		if known := old.Latest.Image.TopicByID(t.ID); known != nil {
			t.Name, t.Settings = known.Name, known.Settings
			t.Homes = append(t.Homes, make([]metadata.DirID, max(0, len(known.Partitions)-len(t.Homes)))...)
		}
		t.Settings = cautiousSettings(t.Name, t.Settings)
	}
	draft := old.Latest.Image.Edit()
	refused := draft.Rebuild(id.Node, dirs, found)
	return refused, quorum.Refound(fs, dir, id, old, draft.Freeze())
}

// cautiousSettings keeps a topic from losing records to settings that may be out of date.
func cautiousSettings(name string, known settings.Values) settings.Values {
	values := settings.Values{}
	if metadata.Internal(name) {
		const segmentBytes = 100 << 20
		for _, edit := range internalTopic(name, 1, segmentBytes).Settings {
			values[edit.Name] = *edit.Value
		}
		maps.Copy(values, known)
		return values
	}
	maps.Copy(values, known)
	values[cleanupPolicy], values["retention.ms"], values["retention.bytes"] = "delete", "-1", "-1"
	return values
}
