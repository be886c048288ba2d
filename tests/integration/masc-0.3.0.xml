<View>
  <!-- Posts and generated text go only into Text tags, which escape markup. Markdown would not. -->
  <Style>
    .labeler-row { display: flex; flex-wrap: wrap; gap: 24px; align-items: flex-start; }
    .labeler-work { flex: 3 1 380px; min-width: 0; }
    .labeler-picture { flex: 2 1 280px; min-width: 0; }
    .labeler-post { margin: 8px 0 12px; overflow-wrap: anywhere; }
    .labeler-post .lsf-htx-richtext { font-size: 22px; line-height: 1.7; }
    .labeler-note { margin-top: 20px; opacity: 0.8; }
    .labeler-note h4 { font-size: 15px; margin: 0 0 0 8px !important; }
    .labeler-note .lsf-htx-richtext { font-size: 15px; }
    .labeler-note:has(.lsf-richtext__line:only-child:empty) { display: none; }
  </Style>
  <View className="labeler-row">
    <View className="labeler-work">
      <Labels name="aspect" toName="text">
        <Label value="POS" background="#1b9e55" hotkey="1" hint="The author is positive about it"/>
        <Label value="NEU" background="#4575b4" hotkey="2" hint="The author only mentions it"/>
        <Label value="NEG" background="#d73027" hotkey="3" hint="The author is negative about it"/>
        <Label value="Undecided" background="#8856a7" hotkey="4" hint="It still needs a sentiment"/>
      </Labels>
      <View className="labeler-post">
        <Text name="text" value="$text" selectionEnabled="false"/>
      </View>
      <Choices name="verdict" toName="text" choice="single" showInline="true">
        <Choice value="Unusable" hotkey="9"/>
      </Choices>
      <!-- A required question that cannot be answered, so Submit waits for every sentiment. -->
      <View style="display: none">
        <TextArea name="undecided" toName="text" perRegion="true" required="true" visibleWhen="region-selected" whenLabelValue="Undecided" requiredMessage="Give every mark a sentiment: click it, then press 1, 2 or 3."/>
      </View>
      <View className="labeler-note">
        <Header value="Background (generated, may be wrong)" size="5"/>
        <Text name="context" value="$context" selectionEnabled="false"/>
      </View>
      <View className="labeler-note">
        <Header value="Why this post" size="5"/>
        <Text name="reason" value="$why_this_post" selectionEnabled="false"/>
      </View>
      <View className="labeler-note">
        <Header value="Keys" size="5"/>
        <Text name="keys" selectionEnabled="false" value="Click a mark, then press 1, 2 or 3 to set its sentiment. Keep every mark. Ctrl+Enter submits."/>
      </View>
    </View>
    <View className="labeler-picture">
      <Image name="image" value="$image" zoomControl="true" maxHeight="70vh"/>
    </View>
  </View>
</View>
